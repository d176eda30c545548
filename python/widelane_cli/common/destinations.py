"""The files that a command writes: checked before any work, and kept until there is a result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from widelane import InputError
from widelane.files import STANDARD_OUTPUT, holds_data, replacing
from widelane.safeguards import check_kind, identity
from widelane_cli.common.output import note


def check_outputs(
    inputs: Iterable[Path | None],
    outputs: Mapping[str, Path | None],
    also_written: Sequence[Path | None] = (),
) -> None:
    """Refuse an output that is an input or another output, by whatever name or link.

    `outputs` are by their kind, as in check_kind(). A path of - is standard input or output.
    """
    read = [path for path in inputs if path]
    taken = {identity(0 if path == Path("-") else path) for path in read}
    for path in filter(None, [*outputs.values(), *also_written]):
        own = identity(1 if path == STANDARD_OUTPUT else path)
        if own is not None and own in taken:
            name = "standard output" if path == STANDARD_OUTPUT else path
            raise InputError(f"{name} is already an input or another output")
        taken.add(own)
    for kind, output in outputs.items():
        if output:
            check_kind(output, kind, [each.suffix for each in read])


def check_recording_output(path: Path, *, overwrite: bool) -> tuple[Path, Path]:
    """The metadata and the data of a simulated recording, which must not replace a radio's."""
    from widelane.recording.writer import check_can_be_made_again, sigmf_paths

    if path == STANDARD_OUTPUT:
        raise InputError("a SigMF recording is two files, and cannot go to standard output")
    if not overwrite:
        check_can_be_made_again(path)
    return sigmf_paths(path)


@contextmanager
def picture_file(path: Path | None) -> Iterator[BinaryIO | None]:
    """For --plot. If nothing is drawn, an old picture stays."""
    if path == STANDARD_OUTPUT:
        raise InputError("--plot needs a file, not standard output")
    if path is None:
        yield None
        return
    with replacing(path) as file:
        yield file


def may_write(path: Path, *, has_result: bool) -> bool:
    """A run that found nothing may show that in a new file, but does not replace an old result."""
    if has_result or path == STANDARD_OUTPUT or not holds_data(path):
        return True
    note_kept(path)
    return False


def note_kept(path: Path) -> None:
    note(f"{path} is left as it was, since this run has nothing to put there")
