"""Image Sink."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Pmt, symbol
from gnuradio.widelane.radar.messages import read_image

from widelane import InputError
from widelane.files import check_writable, replacing
from widelane.radar import Image
from widelane.radar.common.files import import_sarkit
from widelane.radar.common.picture import draw
from widelane.radar.formats.writing import FORMAT_OF_ENDING, format_of, save_as
from widelane.safeguards import check_holds_no_measurements
from widelane.settings.radar import IMAGE_FORMATS, RANGE_DB

_ENDINGS = {
    "both": (".npz", ".png"),
    "npz": (".npz",),
    "png": (".png",),
    "tif": (".tif",),
    "vti": (".vti",),
    "sicd": (".nitf",),
}


class image_sink(Block):
    """Saves radar images as arrays and pictures, each in place of the one before.

    `images` counts those written. A running image is passed over if a later one is already
    waiting. The part of a frame that a stop cut short does not replace a whole frame, but goes to
    `path_partial`.

    Args:
        path: The files' name, to which the formats' endings are added. One that ends in .tif, .vti
            or .nitf is written in that format alone.
        formats: "npz" for the array, "png" for the picture, or "both"; "tif" for GeoTIFF, "vti" for
            VTK, or "sicd".
        numbered: Whether each frame has its own files, such as `path_0007.npz`.
        range_db: How far below its peak the picture reaches.
        looks: The pixels along x and y whose power is averaged, or one number for both.
    """

    _sets_the_pace = _takes_last_messages = True

    def __init__(
        self,
        path: str | Path,
        *,
        formats: str = IMAGE_FORMATS.default,
        numbered: bool = False,
        range_db: float = RANGE_DB.default,
        looks: Sequence[int] = (1, 1),
    ) -> None:
        self._endings = _ENDINGS[IMAGE_FORMATS.check(formats)]
        self._range_db, self._numbered = RANGE_DB.check(range_db), numbered
        path = Path(path)
        if not path.name:
            raise InputError("the image sink needs a file name")
        self._base = path.with_suffix("") if path.suffix.lower() in _ENDINGS["both"] else path
        if FORMAT_OF_ENDING.get(path.suffix.lower(), "npz") != "npz":
            self._base, self._endings = path.with_suffix(""), (path.suffix,)
        if FORMAT_OF_ENDING.get(self._endings[0].lower()) == "sicd":
            import_sarkit("SICD")
        self._looks = looks
        first = check_writable(Path(f"{self._base}{self._endings[0]}"))
        if not numbered:
            check_holds_no_measurements(first)
        self._begin()
        super().__init__("Image Sink", handlers={"image": self._on_image})

    def _begin(self) -> None:
        self.images = self._frames = 0
        self._last_was_final = False

    def _on_image(self, message: Pmt) -> None:
        image, fields = read_image(message)
        is_running = "final" in fields and fields.value("final") is False
        if is_running and not self._inlet.empty_p(symbol("image")):
            return
        name = f"{self._base}_{self._frames:04d}" if self._numbered else str(self._base)
        would_replace_a_whole_frame = self._last_was_final and not self._numbered
        if "stopped" in fields and would_replace_a_whole_frame:
            name += "_partial"
        else:
            self._last_was_final = not is_running
        with self._guard():  # A file that cannot be written ends the block.
            self._write(image.multilooked(self._looks), name)
            self.images += 1
            if not is_running:
                self._frames += 1

    def _write(self, image: Image, name: str) -> None:
        """Put the files in place only when all are whole."""
        with ExitStack() as stack:
            for ending in self._endings:
                path = Path(name + ending)
                check_holds_no_measurements(path)
                file = stack.enter_context(replacing(path))
                if ending == ".png":
                    draw(file, image, Path(name).name, self._range_db)
                else:
                    save_as(format_of(path), file, image)
                file.flush()
