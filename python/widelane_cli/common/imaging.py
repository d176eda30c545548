"""What the imaging commands share: their output files and their progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from widelane import InputError
from widelane.files import replacing
from widelane.radar import Image, Target
from widelane.radar.common.picture import draw
from widelane.radar.formats.writing import format_of, save_as
from widelane.safeguards import check_holds_no_measurements
from widelane_cli.common.destinations import check_outputs, may_write, picture_file
from widelane_cli.common.output import Output, share_bar, table

ECHO_RANGE_DB = 30  # what the picture of a simulator's echoes shows below its peak


def target_table(targets: Iterable[Target]) -> str:
    return table(("x m", "y m", "z m"), ((t.x_m, t.y_m, t.z_m) for t in targets))


@contextmanager
def output_files(
    result: Path, plot: Path | None, inputs: Iterable[Path | None], *, is_image: bool = False
) -> Iterator[tuple[BinaryIO, BinaryIO | None]]:
    """Gives the files for a result and its picture, unless they would replace one of `inputs`.

    They are opened before any work is done, and put in place only when both are whole.
    """
    if Path("-") in (result, plot):
        raise InputError("the output must be a file, not standard output")
    check_outputs(inputs, {"a picture": plot}, [result])
    if not is_image and result.suffix.lower() not in (".npz", ""):
        raise InputError(f"the output is an .npz file, so it cannot be named {result}")
    with ExitStack() as stack:
        picture = stack.enter_context(picture_file(plot))
        yield stack.enter_context(replacing(result)), picture
        if picture:
            picture.flush()


@contextmanager
def image_files(
    options: dict[str, Any], inputs: Iterable[Path | None]
) -> Iterator[Callable[[Image, str], None]]:
    """Gives a function that writes an image, and its picture with a title, as the options ask."""

    def write(image: Image, title: str) -> None:
        image = image.multilooked(options["looks"])
        has_result = bool(image.values.any())
        if may_write(options["output"], has_result=has_result):
            save_as(kind, file, image)
        if picture and may_write(options["plot"], has_result=has_result):
            draw(picture, image, title, options["range_db"])

    kind = format_of(options["output"])
    with output_files(options["output"], options["plot"], inputs, is_image=True) as (file, picture):
        check_holds_no_measurements(options["output"])
        yield write


@contextmanager
def reporting(label: str, output: Output) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes shares of the work, for the progress bar and for --jsonl."""
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        before, done = done, min(done + share, 1.0)
        bar.update(done - before)
        is_a_new_percent = int(100 * done) > int(100 * before)
        if is_a_new_percent:
            output.event("progress", {"done": round(done, 4)})

    with share_bar(label) as bar:
        yield advance
