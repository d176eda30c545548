"""The `widelane` command. Heavy imports wait until needed, so `doctor` runs on a broken install."""

import sys
from typing import NoReturn

__all__ = ["main"]

_FAILED = 3  # as in `entry`, which is what could not be imported


def main() -> NoReturn:
    """Run the command on this process's arguments, and exit with its status."""
    try:
        from widelane_cli import entry
    except ImportError as error:
        print(f"widelane: {error.name} is missing or broken: install it ({error})", file=sys.stderr)
        sys.exit(_FAILED)
    entry.main()
