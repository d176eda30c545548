"""Splits one line of a table into cells, whichever separator, quotes and comments it has."""

import csv
import re
from dataclasses import dataclass, replace

SPACES = " "  # as a separator, it stands for any run of spaces
_MARGIN = " \t,;"
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #REF! and the like
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")  # with either decimal mark
_FAILED_NUMBER = re.compile(r"[-+]?(nan|inf)|#?n/?a|null|#.*[!?]", re.IGNORECASE)
# As in 1,234.5 or 1.234,5: a decimal mark of the other kind shows that the first groups thousands.
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<mark>[,.'])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def stands_for_a_number(cell: str) -> bool:
    """Whether it is a number, or what a program writes in place of one, such as nan or #REF!."""
    return is_number(cell) or bool(_FAILED_NUMBER.fullmatch(cell))


@dataclass(frozen=True)
class Line:
    """One line of a table.

    Attributes:
        number: Its place in the file, from 1.
        text: The line as written, but without the mark of a comment.
        is_comment: Whether it starts with #.
        separator: What lies between its cells.
        cells: Its cells without their margins, the empty ones included.
    """

    number: int
    text: str
    is_comment: bool
    separator: str
    cells: list[str]

    @classmethod
    def split(cls, number: int, text: str, heading_separator: str | None = None) -> "Line":
        """Find the line's own separator, unless that of the table's heading suits it better."""
        is_comment = bool(_COMMENT.match(text.lstrip()))
        if is_comment:
            text = text.lstrip().lstrip("# ")
        separator = _find_separator(text)
        cells = _split(text, separator)
        # A note in a row may hold any mark, so the heading's counts if it finds more cells.
        rival = heading_separator
        if rival and rival not in (separator, SPACES) and rival in text:
            rival_cells = _split(text, rival)
            if len(rival_cells) > len(cells) or len(cells) == 1:
                separator, cells = rival, rival_cells
        return cls(number, text, is_comment, separator, cells)

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @property
    def pieces(self) -> list[str]:
        """The filled cells, split again at spaces, for a line that mixes its separators."""
        return [piece for cell in self.filled for piece in re.split(r",?\s+", cell)]

    def part(self, text: str) -> "Line":
        """The same line, cut down to `text`."""
        return replace(Line.split(self.number, text), is_comment=self.is_comment)

    def without_remark(self) -> "Line":
        """The line without a comment at its end."""
        mark = _COMMENT.search(self.text)
        return self.part(self.text[: mark.start()]) if mark else self


def _find_separator(text: str) -> str:
    """Semicolons and tabs go before commas, since beside them a comma may be a decimal mark."""
    inner = re.sub(r'"[^"]*"', "quoted", text).strip(_MARGIN)
    if ";" in inner:
        return ";"
    tabs_follow_commas = re.search(r",\s*\t", inner)  # then they only line the cells up
    if "\t" in inner and not tabs_follow_commas:
        return "\t"
    return "," if "," in inner else SPACES


def _split(text: str, separator: str) -> list[str]:
    text = text.rstrip(_MARGIN)
    if separator != "\t":
        text = text.replace("\t", " ")
    text = text.lstrip(" ,;" if separator == SPACES else " ")
    reader = csv.reader([text], delimiter=separator, skipinitialspace=True)
    return [_plain(cell) for cell in next(reader, [])]


def _plain(cell: str) -> str:
    """The cell without margins, and without the marks that group a number's digits."""
    cell = cell.strip()
    grouped = _GROUPED.fullmatch(cell)
    return cell.replace(grouped["mark"], "") if grouped else cell
