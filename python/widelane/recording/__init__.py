"""Sample files, raw or with their metadata, read in pieces and brought to baseband."""

from widelane.recording.describe import Recording, files_holding, open_recording
from widelane.recording.reader import Reader
from widelane.recording.writer import write_sigmf

__all__ = ["Reader", "Recording", "files_holding", "open_recording", "write_sigmf"]
