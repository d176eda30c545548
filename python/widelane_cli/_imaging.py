"""What the imaging commands share: their output files and their progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from widelane import InputError
from widelane._files import replacing
from widelane_cli._options import check_outputs
from widelane_cli._output import Output, share_bar


@contextmanager
def output_files(
    result: Path, plot: Path | None, inputs: Iterable[Path | None]
) -> Iterator[tuple[BinaryIO, BinaryIO | None]]:
    """Opened before any work is done, and put in place only when both are whole."""
    if Path("-") in (result, plot):
        raise InputError("the output must be a file, not standard output")
    check_outputs(filter(None, inputs), [result, plot])
    with ExitStack() as stack:
        picture = stack.enter_context(replacing(plot)) if plot else None
        yield stack.enter_context(replacing(result)), picture
        if picture:
            picture.flush()


@contextmanager
def reporting(label: str, output: Output) -> Iterator[Callable[[float], None]]:
    """Takes shares of the work, for the progress bar and for --jsonl."""
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        before, done = done, min(done + share, 1.0)
        bar.update(done - before)
        if int(100 * done) > int(100 * before):
            output.event("progress", {"done": round(done, 4)})

    with share_bar(label) as bar:
        yield advance
