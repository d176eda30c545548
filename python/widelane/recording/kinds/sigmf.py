"""What a SigMF pair, archive or collection says about its samples."""

import json
import tarfile
import warnings
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from widelane.errors import InputError
from widelane.recording.captures import CLOCK_OFFSET_KEY, Capture
from widelane.recording.dataset import Dataset

_SUFFIXES = (".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf-collection")
# What JSON of the wrong shape may raise, here or in the sigmf library.
_MALFORMED = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError


def resolve(path: Path) -> Path:
    """The file to open, for a recording that is named by its base name or by its data file."""
    if not path.exists():
        named = [path.with_name(path.name + suffix) for suffix in _SUFFIXES]
        path = next((candidate for candidate in named if candidate.exists()), path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.suffix not in _SUFFIXES and path.suffix.lower() in _SUFFIXES:
        raise InputError(f"SigMF's file endings are lower case: rename {path} and its partner")
    if path.suffix == ".sigmf-data" and path.with_suffix(".sigmf-meta").exists():
        return path.with_suffix(".sigmf-meta")
    return path


def is_sigmf(path: Path) -> bool:
    """A data file without its metadata is only raw samples."""
    return path.suffix in _SUFFIXES and path.suffix != ".sigmf-data"


def read_sigmf(path: Path) -> list[Dataset]:
    """The one dataset of a pair or an archive, or all those of a collection."""
    from sigmf.error import SigMFError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = _read(path)
    except InputError:
        raise
    except (SigMFError, tarfile.TarError, *_MALFORMED) as error:
        first_line = str(error).partition("\n")[0]
        reason = f"it lacks {error}" if isinstance(error, KeyError) else first_line
        raise InputError(f"{path} is not valid SigMF: {reason}") from error
    return [replace(each, metadata_paths=(path, *each.metadata_paths)) for each in found]


def _read(path: Path) -> list[Dataset]:
    from sigmf import sigmffile

    if path.suffix == ".sigmf":
        return [_archived(path)]

    metadata = json.loads(path.read_bytes())
    if path.suffix == ".sigmf-collection":
        streams = metadata["collection"].get("core:streams", [])
        names = [_stream_name(stream) for stream in streams]
        if not names:
            raise InputError(f"{path} lists no recordings")
        metas = [sigmffile.get_sigmf_filenames(path.parent / name)["meta_fn"] for name in names]
        return [dataset for meta in metas for dataset in read_sigmf(resolve(meta))]

    data = sigmffile.get_dataset_filename_from_metadata(path, metadata)
    if data is None:
        raise InputError(f"{path.with_suffix('.sigmf-data')} does not exist")
    described = sigmffile.SigMFFile(metadata=metadata)
    return [_dataset(described, Path(data), offset=0, size=Path(data).stat().st_size)]


def _archived(path: Path) -> Dataset:
    """The samples are read in place. Not every version of the library says where they start."""
    from sigmf import sigmffile

    with tarfile.open(path, "r:") as archive:
        # macOS adds a "._" twin of each file.
        files = [
            member
            for member in archive
            if member.isfile() and not Path(member.name).name.startswith("._")
        ]
        metas = [member for member in files if member.name.endswith(".sigmf-meta")]
        data = [member for member in files if member.name.endswith(".sigmf-data")]
        if len(metas) > 1:
            raise InputError(f"{path} holds several recordings: unpack it and name them")
        if not metas or len(data) != 1:
            raise ValueError("it does not hold one .sigmf-meta and one .sigmf-data file")
        if data[0].issparse():
            raise InputError(f"{path} stores its samples as a sparse file: unpack it first")
        content = archive.extractfile(metas[0])
        assert content is not None
        described = sigmffile.SigMFFile(metadata=json.load(content))
    return _dataset(described, path, offset=data[0].offset_data, size=data[0].size)


def _stream_name(stream: Any) -> str:
    """The specification lists [name, hash] pairs, and the sigmf library writes objects."""
    if isinstance(stream, dict):
        return stream["name"]
    return stream if isinstance(stream, str) else stream[0]


def _dataset(described: Any, path: Path, *, offset: int, size: int) -> Dataset:
    """What a SigMFFile says of the data file that lies in `size` bytes of `path` from `offset`."""
    first, *later = described.get_captures() or [{}]
    header = int(first.get("core:header_bytes", 0))
    trailer = int(described.get_global_field("core:trailing_bytes", 0))
    frequency = first.get("core:frequency")
    if any(capture.get("core:frequency", frequency) != frequency for capture in later):
        raise InputError(f"{path} changes frequency between its captures")
    if any(capture.get("core:header_bytes") for capture in later):
        raise InputError(f"{path} has headers between its captures")
    first_index = int(described.get_global_field("core:offset", 0))
    captures = tuple(Capture.parse(capture, first_index) for capture in (first, *later))
    if any(after.sample < before.sample for before, after in pairwise(captures)):
        raise InputError(f"{path} lists its captures out of order")
    datatype = described.get_global_field("core:datatype")
    rate = described.get_global_field("core:sample_rate")
    return Dataset(
        path,
        offset=offset + header,
        size=size - header - trailer,
        datatype=None if datatype is None else str(datatype),
        rate_hz=None if rate is None else float(rate),
        channels=described.get_global_field("core:num_channels"),
        frequency_hz=None if frequency is None else float(frequency),
        captures=captures,
        timed_to_the_sample=True,
        clock_offset_s=int(described.get_global_field(CLOCK_OFFSET_KEY, 0)),
    )
