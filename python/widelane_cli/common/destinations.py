"""The files that a command writes: checked before any work, and kept until there is a result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from widelane import InputError
from widelane.files import STANDARD_OUTPUT, STANDARD_OUTPUT_FD, holds_data, replacing
from widelane.safeguards import check_kind, identity, input_identity
from widelane_cli.common.output import note


def check_outputs(
    inputs: Iterable[Path | None],
    outputs: Mapping[str, Path | None],
    also_written: Sequence[Path | None] = (),
) -> None:
    """Refuse an output that is an input or another output, by whatever name or link.

    A path of - is standard input or output, and None is an option that was not given.

    Args:
        inputs: Every file that the command reads.
        outputs: The outputs by their kind, such as "NMEA". Each also passes check_kind().
        also_written: Outputs that have checks of their own on what they may replace.
    """
    read = [path for path in inputs if path]
    taken = {input_identity(path) for path in read}
    written = [path for path in (*outputs.values(), *also_written) if path]
    for path in written:
        own = identity(STANDARD_OUTPUT_FD if path == STANDARD_OUTPUT else path)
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
    """The file for --plot, or None without it. If nothing is drawn, an old picture stays."""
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
    """Tell the user that an old file is not this run's result."""
    note(f"{path} is left as it was, since this run has nothing to put there")
