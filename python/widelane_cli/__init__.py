"""The `widelane` command. Heavy imports wait until needed, so `doctor` runs on a broken install."""

from widelane_cli._main import main

__all__ = ["main"]
