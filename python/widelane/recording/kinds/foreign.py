"""Files that could be mistaken for raw samples, and are named instead."""

import re
from pathlib import Path

from widelane.errors import InputError
from widelane.recording.dataset import STANDARD_INPUT

HEAD_BYTES = 512  # enough to recognise any kind of file

# Each signature fixes 32 bits or more, so that raw samples do not start with one by chance. The
# three bytes of gzip are too few: its flags, its level and its system count as well (RFC 1952).
_PACKED = {
    "gzip": rb"\x1f\x8b\x08[\x00-\x1f]....[\x00\x02\x04][\x00-\x13\xff]",
    "xz": rb"\xfd7zXZ\x00",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "LZ4": rb"\x04\x22\x4d\x18[\x40-\x7f]",
    "zip": rb"PK\x03\x04.\x00",
    "7-Zip": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    "tar": rb".{257}ustar[\x00 ]",
}
_UNREAD = {
    "FLAC": rb"fLaC[\x00\x80]\x00\x00\x22",
    "big-endian WAV": rb"RIFX....WAVE",
    "Wave64": rb"riff\x2e\x91\xcf\x11",
    "NumPy": rb"\x93NUMPY",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "HDF5": rb"\x89HDF\r\n\x1a\n",
    "MIDAS BLUE": rb"BLUE(EEEI|IEEE)",
}


def refuse_foreign(path: Path, head: bytes) -> None:
    """Raise if the first bytes of a file show compression, or a container that is not read."""
    source = "standard input" if path == STANDARD_INPUT else path
    for name, signature in _PACKED.items():
        is_sigmf_archive = name == "tar" and path.suffix == ".sigmf"
        if re.match(signature, head, re.DOTALL) and not is_sigmf_archive:
            raise InputError(f"{source} is packed with {name}: unpack it first")
    for name, signature in _UNREAD.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{source} is a {name} file: convert it to SigMF, WAV or raw samples")
