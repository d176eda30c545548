"""Results on standard output; progress and logs on standard error."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from widelane import InputError
from widelane.files import STANDARD_OUTPUT, Appender
from widelane.json_output import to_json

NO_SIGNAL = 1
_MOST_LISTED_BYTES = 1 << 20  # in memory


class LogHandler(logging.Handler):
    """Writes above the progress bar. Errors are left out, as the command ends with them itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR:
            note(record.getMessage())


def note(message: str) -> None:
    with suppress(OSError):  # the terminal may have hung up, and the files still need finishing
        tqdm.write(f"widelane: {message}", file=sys.stderr)


def progress(label: str, total_s: float | None, *, always: bool = False) -> tqdm:
    """A bar in seconds of signal, shown on a terminal."""
    amount = "{percentage:3.0f}%|{bar}| {n:.1f}/{total:.1f} s" if total_s else "{n:.1f} s"
    return tqdm(
        desc=label,
        total=total_s,
        bar_format=f"{{desc}} {amount} [{{elapsed}}]",
        disable=False if always else None,
        mininterval=0.1 if sys.stderr.isatty() else 2,
        leave=always,
    )


def share_bar(label: str) -> tqdm:
    """A bar that runs to 1, shown on a terminal."""
    bar_format = "{desc} {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"
    return tqdm(desc=label, total=1.0, bar_format=bar_format, disable=None, leave=False)


class LongList:
    """A list in the --json result that grows with the input, and so waits in a temporary file."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._file = tempfile.SpooledTemporaryFile(_MOST_LISTED_BYTES, "w+")  # noqa: SIM115
        self._separator = ""

    def append(self, fields: dict[str, Any]) -> None:
        try:
            self._file.write(self._separator + to_json(fields))
        except OSError as error:
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error
        self._separator = ", "

    def print_items(self) -> None:
        with self._file as file:
            file.seek(0)
            shutil.copyfileobj(file, sys.stdout)


class Output:
    """Plain text, one JSON object, or a stream of JSON events."""

    def __init__(self, as_json: bool, jsonl: bool = False) -> None:
        if as_json and jsonl:
            raise InputError("--json and --jsonl cannot be used together")
        self.as_json, self.jsonl = as_json, jsonl
        self.is_taken = False  # by an output named -, so text goes to standard error

    def take_standard_output(self, option: str) -> None:
        if self.as_json or self.jsonl:
            raise InputError(f"{option} - cannot be used with --json or --jsonl")
        self.is_taken = True

    def event(self, kind: str, fields: dict[str, Any], text: str = "") -> None:
        if self.jsonl:
            _print(to_json({"event": kind, **fields}))
        elif text and not self.as_json:
            _print(text, sys.stderr if self.is_taken else None)

    def result(self, fields: dict[str, Any], text: str, items: LongList | None = None) -> None:
        """`items` are printed only by --json; otherwise they were events."""
        if self.as_json and items:
            sys.stdout.write(to_json(fields | {items.key: []}).removesuffix("]}"))
            items.print_items()
            _print("]}")
        elif self.as_json:
            _print(to_json(fields))
        else:
            self.event("result", fields, text)


def _print(text: str, file: TextIO | None = None) -> None:
    tqdm.write(text, file=file or sys.stdout)
    sys.stdout.flush()


def stream_file(path: Path, output: Output) -> Appender:
    """For `-o`, which takes - for standard output."""
    if path == STANDARD_OUTPUT:
        output.take_standard_output("-o")
        if sys.stdout.isatty():
            raise InputError(
                "standard output is a terminal: pipe -o - into a program, or name a file"
            )
    return Appender(path)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)
