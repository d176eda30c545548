"""Sample files, raw or with their metadata, read in pieces and brought to baseband."""

from widelane.recording._describe import Recording, open_recording
from widelane.recording._reader import Reader
from widelane.recording._writer import write_sigmf

__all__ = ["Reader", "Recording", "open_recording", "write_sigmf"]
