"""The tags and PDUs of the radar blocks."""

from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.messages import Fields, Pmt, complex_vector, split_pdu, symbol, to_pmt

from widelane import InputError
from widelane.errors import check_count
from widelane.radar import Beam, Correction, Image, Provenance
from widelane.radar.common.provenance import Collection, provenance_from
from widelane.radar.common.values import REAL_KINDS
from widelane.radar.sar.projection.history import LARGEST_REAL, check_tuning
from widelane.radar.sar.projection.waveform import Waveform, describe, waveform_from
from widelane.radar.sar.stream import POSITION, RECEIVER, REFERENCE, TIME, TUNING, VELOCITY
from widelane.settings.sar import SAMPLES

COMPLEX = np.dtype(np.complex64)
# A pulse's place, as SarStream takes it: the columns that each key fills, and the row of a pulse
# that has none of them.
PLACE_KEYS = {
    "position": POSITION,
    "reference_m": slice(REFERENCE, REFERENCE + 1),
    "tuning": TUNING,
    "receiver": RECEIVER,
    "velocity": VELOCITY,
    "time_s": slice(TIME, TIME + 1),
}
OWN_KEYS = "position", "time_s"  # these belong to one pulse, and the others hold until the next
UNPLACED = np.array([*[np.nan] * 3, 0.0, 0.0, 1.0, *[np.nan] * 3, 0.0, 0.0, 0.0, np.nan])


def vector_dtype(samples: int) -> np.dtype:
    return np.dtype((COMPLEX, (samples,))) if samples > 1 else COMPLEX


def pulse_ports(samples: int, oversampling: int = 1) -> list[np.dtype]:
    """The stream port for pulses of `samples`, or no port if that is 0, which stands for PDUs."""
    if not samples:
        return []
    samples = check_count(SAMPLES.name, samples, SAMPLES.low, SAMPLES.high // oversampling)
    return [vector_dtype(samples * oversampling)]


def reals(values: Any) -> Pmt:
    flat = np.ravel(values)
    return pmt.init_f64vector(len(flat), flat.tolist())


def _not_reals(key: str, count: int | None) -> InputError:
    wanted = "1 real number" if count == 1 else f"{count or 'a vector of'} real numbers"
    return InputError(f"{key!r} must be {wanted}")


def read_reals(key: str, value: Any, count: int | None = None) -> np.ndarray:
    """Finite float64 values from a number or any kind of vector or tuple; `count` if given."""
    try:
        array = np.ravel(value)
    except ValueError:  # Its parts differ in length.
        raise _not_reals(key, count) from None
    if array.dtype.kind not in REAL_KINDS or count not in (None, len(array)):
        raise _not_reals(key, count)
    if not (np.abs(array.astype(float)) < LARGEST_REAL).all():
        raise InputError(f"{key!r} is not finite")
    return array.astype(float)


def place_from(fields: Fields) -> np.ndarray:
    """The place that a message gives. It must have a position, and may have the other keys."""
    place = UNPLACED.copy()
    for key, columns in PLACE_KEYS.items():
        if key == "position" or key in fields:
            place[columns] = read_reals(key, fields.value(key), len(place[columns]))
    check_tuning(place[TUNING])
    return place


def waveform_pmt(waveform: Waveform) -> Pmt:
    return to_pmt(describe(waveform))


class LatestWaveform:
    """The block's own waveform, or else the latest that was sent to it.

    It stays one object while the messages stay equal, since a new object ends a frame.
    """

    def __init__(self, own: Waveform | None) -> None:
        self._own = self._waveform = own
        self._message = pmt.PMT_NIL

    def take(self, message: Pmt) -> None:
        if self._own is None and not pmt.equal(message, self._message):
            fields = Fields(message)
            self._waveform = waveform_from({key: fields.value(key) for key in fields})
            self._message = message

    def take_from(self, metadata: Fields) -> None:
        if "waveform" in metadata:
            self.take(metadata.raw("waveform"))

    def get(self) -> Waveform:
        if self._waveform is None:
            raise InputError("the pulses name no waveform, and the block was given none")
        return self._waveform


def provenance_pmt(provenance: Provenance) -> Pmt:
    return to_pmt(provenance.as_keys())


def read_provenance(message: Pmt) -> Provenance:
    fields = Fields(message)
    return provenance_from({key: fields.value(key) for key in fields})


def _collection_pmt(collection: Collection) -> Pmt:
    message = to_pmt({"ground_m": float(collection.ground_m), "oddity": collection.oddity or None})
    vectors = {name: getattr(collection, name) for name in ("times_s", "positions_m", "band_hz")}
    if beam := collection.beam:
        vectors["beam"] = [*beam.heading, beam.centre, beam.half_width]
    for key, values in vectors.items():
        message = pmt.dict_add(message, symbol(key), reals(values))
    return message


def _collection_from(fields: Fields) -> Collection:
    times_s, beam = read_reals("times_s", fields.value("times_s")), None
    if "beam" in fields:
        *heading, centre, half_width = fields.numbers("beam", 5)
        beam = Beam(tuple(heading), centre, half_width)
    low_hz, high_hz = fields.numbers("band_hz", 2)
    return Collection(
        times_s,
        read_reals("positions_m", fields.value("positions_m"), 3 * len(times_s)).reshape(-1, 3),
        band_hz=(low_hz, high_hz),
        ground_m=fields.number("ground_m"),
        beam=beam,
        oddity=fields.text("oddity", ""),
    )


def image_pdu(image: Image, **more: Any) -> Pmt:
    """An image as docs/messages.md describes it, with `more` keys in its metadata."""
    if image.removed_echo:
        more["removed_echo_db"] = image.removed_echo.level_db
        if image.removed_echo.range_m is not None:
            more["removed_echo_m"] = image.removed_echo.range_m
    if image.beam:
        more |= image.beam.summary()
    metadata = to_pmt({"axes": list(image.axes), **more})
    if image.provenance.as_keys():
        metadata = pmt.dict_add(metadata, symbol("provenance"), provenance_pmt(image.provenance))
    if image.collection:
        metadata = pmt.dict_add(metadata, symbol("collection"), _collection_pmt(image.collection))
    vectors = dict(image.axes)
    if image.correction:
        vectors["path_correction_m"] = image.correction.path_m
        vectors["phase_correction_rad"] = image.correction.phase_rad
        entropy_before = to_pmt(image.correction.entropy_before)
        metadata = pmt.dict_add(metadata, symbol("entropy_before"), entropy_before)
    for key, values in vectors.items():
        metadata = pmt.dict_add(metadata, symbol(key), reals(values))
    return pmt.cons(metadata, complex_vector(image.values))


def _correction_from(fields: Fields) -> Correction | None:
    if "path_correction_m" not in fields:
        return None
    phase_rad = read_reals("phase_correction_rad", fields.value("phase_correction_rad"))
    path_m = read_reals("path_correction_m", fields.value("path_correction_m"), 3 * len(phase_rad))
    return Correction(path_m.reshape(-1, 3), phase_rad, fields.number("entropy_before", np.nan))


def read_image(message: Pmt) -> tuple[Image, Fields]:
    """The checked image in a PDU, and all of its metadata."""
    metadata, values = split_pdu(message, COMPLEX)
    fields = Fields(metadata)
    names = list(fields.vector("axes"))
    if sorted(map(str, names)) not in (["x", "y"], ["x", "y", "z"]):
        raise InputError("'axes' must name x and y, and perhaps z, in the order of the values")
    axes = {name: read_reals(name, fields.value(name)) for name in names}
    shape = [len(points) for points in axes.values()]
    if np.prod(shape) != len(values):
        raise InputError(f"it has {len(values)} values for axes of {shape}")
    if not np.isfinite(values).all():
        raise InputError("it has a value that is not finite")
    known: dict[str, Any] = {}
    if "provenance" in fields:
        known["provenance"] = read_provenance(fields.raw("provenance"))
    if "collection" in fields:
        known["collection"] = _collection_from(Fields(fields.raw("collection")))
    return Image(values.reshape(shape), axes, _correction_from(fields), **known), fields
