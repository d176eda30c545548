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

NO_SIGNAL = 1  # the exit status of a run that found nothing
_MOST_LISTED_BYTES = 1 << 20  # a LongList moves from memory to a file at this size
_TERMINAL_REDRAW_S, _LOG_REDRAW_S = 0.1, 2  # a log file keeps every drawing of a bar


class LogHandler(logging.Handler):
    """Writes above the progress bar. Errors are left out, as the command ends with them itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR:
            note(record.getMessage())


def note(message: str) -> None:
    """Write a line on standard error, above any progress bar."""
    with suppress(OSError):  # the terminal may have hung up, and the files still need finishing
        tqdm.write(f"widelane: {message}", file=sys.stderr)


def progress(label: str, total_s: float | None, *, always: bool = False) -> tqdm:
    """A bar in seconds of signal. It is shown only on a terminal, unless `always` is set."""
    amount = "{percentage:3.0f}%|{bar}| {n:.1f}/{total:.1f} s" if total_s else "{n:.1f} s"
    return tqdm(
        desc=label,
        total=total_s,
        bar_format=f"{{desc}} {amount} [{{elapsed}}]",
        disable=False if always else None,  # None leaves it to tqdm, which looks for a terminal
        mininterval=_TERMINAL_REDRAW_S if sys.stderr.isatty() else _LOG_REDRAW_S,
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
    """A command's report: plain text, one JSON object, or a stream of JSON events.

    Args:
        as_json: Whether --json was given.
        jsonl: Whether --jsonl was given.
    """

    def __init__(self, as_json: bool, jsonl: bool = False) -> None:
        if as_json and jsonl:
            raise InputError("--json and --jsonl cannot be used together")
        self.as_json, self.jsonl = as_json, jsonl
        self.is_taken = False  # by an output named -, so text goes to standard error

    def take_standard_output(self, option: str) -> None:
        """Leave standard output to the data that `option` sends there."""
        if self.as_json or self.jsonl:
            raise InputError(f"{option} - cannot be used with --json or --jsonl")
        self.is_taken = True

    def event(self, kind: str, fields: dict[str, Any], text: str = "") -> None:
        """Report something as it happens: `fields` for --jsonl, and `text` in a plain run."""
        if self.jsonl:
            _print(to_json({"event": kind, **fields}))
        elif text and not self.as_json:
            _print(text, sys.stderr if self.is_taken else None)

    def result(self, fields: dict[str, Any], text: str, items: LongList | None = None) -> None:
        """Report the end of the run. Only --json prints `items`; otherwise they were events."""
        if self.as_json and items:
            # The items go between the brackets of an empty list, which is the object's last value.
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
    """The file that `-o` names, to which results are added as they come. - is standard output."""
    if path == STANDARD_OUTPUT:
        output.take_standard_output("-o")
        if sys.stdout.isatty():
            raise InputError(
                "standard output is a terminal: pipe -o - into a program, or name a file"
            )
    return Appender(path)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text in right-aligned columns."""
    cells = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)
