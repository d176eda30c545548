"""Headers at the start of a pipe, which can be read only once."""

import io
import os
import select
from dataclasses import replace
from pathlib import Path

from widelane.errors import InputError
from widelane.recording.dataset import STANDARD_INPUT, Dataset
from widelane.recording.kinds.file_meta import is_file_meta
from widelane.recording.kinds.foreign import HEAD_BYTES, refuse_foreign
from widelane.recording.kinds.heimdall_frames import is_heimdall
from widelane.recording.kinds.ion import is_ion
from widelane.recording.kinds.sdriq import SDRIQ_HEADER_BYTES, is_sdriq, read_sdriq
from widelane.recording.kinds.wav import is_wav, read_wav, wav_header_bytes

_PEEK_WAIT_S = 2.0  # time for a writer to start, yet a forgotten --format is soon reported
_LONGEST_HEADER_BYTES = 1 << 20  # a WAV header that runs on beyond this is taken for damage


def pipe_header_bytes(path: Path, head: bytes, ended: bool) -> int | None:
    """The size of the header in a pipe's first bytes: 0 without one, None if more must come.

    Args:
        path: The pipe's name, for messages.
        head: All that has come from it so far.
        ended: Whether no more will come.
    """
    if len(head) < HEAD_BYTES and not ended:
        return None
    refuse_foreign(path, head)
    if is_file_meta(head) or is_ion(path, head):
        kind = "GNU Radio File Meta" if is_file_meta(head) else "ION metadata"
        raise InputError(f"{kind} is not read from a pipe: name the file itself")
    if is_heimdall(head):
        raise InputError("a KrakenSDR is not read from a pipe: name a file, or tcp://HOST:5000")
    if is_sdriq(head):
        return SDRIQ_HEADER_BYTES
    if not is_wav(head):
        return 0
    size = wav_header_bytes(head)
    if size is None and (ended or len(head) > _LONGEST_HEADER_BYTES):
        raise InputError(f"the WAV header of {path} leads to no samples")
    return size


def peek_standard_input(carrier_hz: float | None) -> Dataset:
    """Standard input as its header describes it, if it has one.

    Args:
        carrier_hz: The wanted carrier, which can show that a WAV header's frequency has wrapped.
    """
    head = b""
    ended = os.isatty(0)  # no header will come from a terminal
    while pipe_header_bytes(STANDARD_INPUT, head, ended) is None:
        ready = select.select([0], [], [], _PEEK_WAIT_S)[0]
        more = os.read(0, _LONGEST_HEADER_BYTES) if ready else b""
        head, ended = head + more, not more
    dataset = Dataset(STANDARD_INPUT)
    if is_wav(head):
        dataset = read_wav(STANDARD_INPUT, io.BytesIO(head), file_bytes=None, carrier_hz=carrier_hz)
    elif is_sdriq(head):
        dataset = read_sdriq(STANDARD_INPUT, head, file_bytes=None)
    return replace(dataset, peeked=head)
