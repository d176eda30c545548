"""The kinds of sample file: each module turns one kind's metadata into datasets."""

from widelane.recording.kinds.pipes import peek_standard_input, pipe_header_bytes
from widelane.recording.kinds.recognise import datasets

__all__ = ["datasets", "peek_standard_input", "pipe_header_bytes"]
