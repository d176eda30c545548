"""The `widelane` command. Heavy imports wait until needed, so `doctor` runs on a broken install."""

import sys
from typing import NoReturn

__all__ = ["main"]


def main() -> NoReturn:
    try:
        from widelane_cli import entry
    except ImportError as error:
        print(f"widelane: {error.name} is missing or broken: install it ({error})", file=sys.stderr)
        sys.exit(3)
    entry.main()
