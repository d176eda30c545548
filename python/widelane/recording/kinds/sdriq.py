"""SDRangel's .sdriq files."""

import struct
import zlib
from fractions import Fraction
from pathlib import Path

from widelane.errors import InputError
from widelane.recording.captures import Capture
from widelane.recording.dataset import Dataset
from widelane.recording.formats import Format
from widelane.recording.packing import Encoding, Field, Packing

_HEADER = struct.Struct("<IQQI4xI")  # rate, centre frequency, time, bits, and a CRC of those
SDRIQ_HEADER_BYTES = _HEADER.size
_CRC_BYTES = 4
_FIRST_TIME_IN_MS = 10**11  # 1973; older versions count seconds, which never reach this
# A value of 24 bits lies in the low bytes of a little-endian word of 32.
_WORDS_OF_24_BITS = Packing(4, Encoding("twos_complement", 24), (Field(places=(2, 1, 0)),))
_FORMATS = {16: Format.parse("ci16_le"), 24: Format.packed(_WORDS_OF_24_BITS, is_complex=True)}


def is_sdriq(head: bytes) -> bool:
    """Whether a file starts with a header whose CRC is right."""
    if len(head) < _HEADER.size:
        return False
    *_, bits, crc = _HEADER.unpack_from(head)
    return bits in _FORMATS and crc == zlib.crc32(head[: _HEADER.size - _CRC_BYTES])


def read_sdriq(path: Path, head: bytes, file_bytes: int | None) -> Dataset:
    """The dataset of a file that starts with `head`. `file_bytes` is None for a pipe."""
    if not is_sdriq(head):
        raise InputError(
            f"the header of {path} fails its check: give --format, --rate and --skip-bytes "
            f"{_HEADER.size}"
        )
    rate_hz, centre_hz, time, bits, _ = _HEADER.unpack_from(head)
    unix_s = Fraction(time, 1000 if time >= _FIRST_TIME_IN_MS else 1)
    return Dataset(
        path,
        offset=_HEADER.size,
        size=None if file_bytes is None else file_bytes - _HEADER.size,
        has_header=True,
        format=_FORMATS[bits],
        rate_hz=float(rate_hz),
        frequency_hz=float(centre_hz) or None,
        captures=(Capture(0, unix_s=unix_s),) if time else (),
    )
