"""Image Sink."""

from contextlib import ExitStack
from pathlib import Path

from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Pmt, symbol
from gnuradio.widelane.radar.messages import read_image

from widelane import InputError
from widelane.errors import check_choice, check_range
from widelane.files import check_writable, replacing
from widelane.radar.common.picture import draw
from widelane.safeguards import check_holds_no_measurements

_ENDINGS = {"both": (".npz", ".png"), "npz": (".npz",), "png": (".png",)}


class image_sink(Block):
    """Writes each image to `path` with the endings .npz and .png, in place of the one before.

    With `numbered`, each frame has its own files, such as `path_0007.npz`. `images` counts those
    written. A running image is passed over if a later one is already waiting. The part of a frame
    that a stop cut short does not replace a whole frame, but goes to `path_partial`.
    """

    _sets_the_pace = _takes_last_messages = True

    def __init__(
        self,
        path: str | Path,
        *,
        formats: str = "both",
        numbered: bool = False,
        range_db: float = 50.0,
    ) -> None:
        self._endings = _ENDINGS[check_choice("formats", formats, _ENDINGS)]
        self._range_db, self._numbered = check_range("range_db", range_db, 1, 200), numbered
        path = Path(path)
        if not path.name:
            raise InputError("the image sink needs a file name")
        self._base = path.with_suffix("") if path.suffix.lower() in _ENDINGS["both"] else path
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
        is_final = "final" not in fields or fields.value("final") is not False
        if not (is_final or self._inlet.empty_p(symbol("image"))):
            return
        name = f"{self._base}_{self._frames:04d}" if self._numbered else str(self._base)
        if "stopped" in fields and self._last_was_final and not self._numbered:
            name += "_partial"
        else:
            self._last_was_final = is_final
        with self._guard(), ExitStack() as stack:  # a file that cannot be written ends the block
            for ending in self._endings:
                check_holds_no_measurements(Path(name + ending))
                file = stack.enter_context(replacing(Path(name + ending)))
                if ending == ".npz":
                    image.save(file)
                else:
                    draw(file, image, Path(name).name, self._range_db)
                file.flush()
            self.images += 1
            self._frames += is_final
