"""What a SigMF pair, archive or collection says about its samples."""

import json
import tarfile
import warnings
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from widelane._errors import InputError
from widelane.recording._captures import CLOCK_OFFSET_KEY, Capture

_SUFFIXES = (".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf-collection")
_MALFORMED = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError
_COMPRESSED = (".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


@dataclass(frozen=True)
class Dataset:
    """One file of samples, and whatever its metadata gives."""

    path: Path
    offset: int = 0
    size: int | None = None
    datatype: str | None = None
    rate_hz: float | None = None
    channels: int | None = None
    frequency_hz: float | None = None
    captures: tuple[Capture, ...] = ()
    clock_offset_s: int = 0
    descriptions: tuple[Path, ...] = ()  # the files that its metadata came from


def datasets(path: Path) -> list[Dataset]:
    """The datasets that a path stands for. A path that is not SigMF is one raw dataset."""
    if path.name.lower().endswith(_COMPRESSED):
        raise InputError(f"{path} is a compressed archive: unpack it first")
    if not path.exists():  # the base name of a recording will do
        named = [path.with_name(path.name + suffix) for suffix in _SUFFIXES]
        path = next((candidate for candidate in named if candidate.exists()), path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.suffix not in _SUFFIXES and path.suffix.lower() in _SUFFIXES:
        raise InputError(f"SigMF's file endings are lower case: rename {path} and its partner")
    if path.suffix == ".sigmf-data" and path.with_suffix(".sigmf-meta").exists():
        path = path.with_suffix(".sigmf-meta")
    if path.suffix not in _SUFFIXES or path.suffix == ".sigmf-data":
        return [Dataset(path)]

    from sigmf.error import SigMFError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return [replace(d, descriptions=(path, *d.descriptions)) for d in _read(path)]
    except InputError:
        raise
    except (SigMFError, tarfile.TarError, *_MALFORMED) as e:
        reason = f"it lacks {e}" if isinstance(e, KeyError) else str(e).partition("\n")[0]
        raise InputError(f"{path} is not valid SigMF: {reason}") from e
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from error


def _read(path: Path) -> list[Dataset]:
    from jsonschema import ValidationError
    from sigmf import sigmffile

    if path.suffix == ".sigmf":
        with tarfile.open(path, "r:") as archive:
            if sum(name.endswith(".sigmf-meta") for name in archive.getnames()) > 1:
                raise InputError(f"{path} holds several recordings: unpack it and name them")
        try:
            packed = sigmffile.fromarchive(path, skip_checksum=True)
        except ValidationError as error:
            raise ValueError(error.message) from error
        return [_dataset(packed, path, packed.data_offset, packed.data_size_bytes)]

    metadata = json.loads(path.read_bytes())
    if path.suffix == ".sigmf-collection":
        names = sigmffile.SigMFCollection(metadata=metadata, skip_checksums=True).get_stream_names()
        if not names:
            raise InputError(f"{path} lists no recordings")
        metas = [sigmffile.get_sigmf_filenames(path.parent / name)["meta_fn"] for name in names]
        return [dataset for meta in metas for dataset in datasets(meta)]

    data = sigmffile.get_dataset_filename_from_metadata(path, metadata)
    if data is None:
        raise InputError(f"{path.with_suffix('.sigmf-data')} does not exist")
    described = sigmffile.SigMFFile(metadata=metadata)
    header = int((described.get_captures() or [{}])[0].get("core:header_bytes", 0))
    trailer = int(described.get_global_field("core:trailing_bytes", 0))
    size = Path(data).stat().st_size - header - trailer
    return [_dataset(described, Path(data), header, size)]


def _dataset(described: Any, path: Path, offset: int, size: int) -> Dataset:
    first, *later = described.get_captures() or [{}]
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
        offset,
        size,
        datatype=None if datatype is None else str(datatype),
        rate_hz=None if rate is None else float(rate),
        channels=described.get_global_field("core:num_channels"),
        frequency_hz=None if frequency is None else float(frequency),
        captures=captures,
        clock_offset_s=int(described.get_global_field(CLOCK_OFFSET_KEY, 0)),
    )
