"""Sample files, raw or with their metadata, read in pieces and brought to baseband."""

from widelane.recording.describe import Recording, open_recording
from widelane.recording.reader import Reader
from widelane.recording.writer import write_sigmf

__all__ = ["Reader", "Recording", "open_recording", "write_sigmf"]
