"""Reads polynomials and puncturing patterns in the ways that people write them."""

import re
from numbers import Integral
from typing import Any

import numpy as np

from widelane.errors import InputError, check_count
from widelane.settings.fec import MOST_STAGES

_LIST = list | tuple | np.ndarray
_LEAST_OUTPUTS, _MOST_OUTPUTS = 2, 4  # the most is kMaxOutputs of the kernels
_LONGEST_PATTERN = 4096
# "110110", or single digits set apart, as in "1, 1, 0". Groups such as "101, 110" are refused,
# since they could be the rows of a matrix or one series.
_MARKS = re.compile(r"[01]*|[01]([,\s]+[01])*")
# "1", "x", "x^7", "x**7", "x7", or the same with D for x.
_TERM = re.compile(r"1|[xd](?:(?:\^|\*\*)?(?P<exponent>\d{1,9}))?")


def read_polynomials(constraint: int, polynomials: Any) -> tuple[int, ...]:
    """A convolutional code's polynomials, checked against its constraint length."""
    listed = list(polynomials) if isinstance(polynomials, _LIST) else []
    are_integers = all(isinstance(polynomial, Integral) for polynomial in listed)
    if not (_LEAST_OUTPUTS <= len(listed) <= _MOST_OUTPUTS and are_integers):
        raise InputError(
            f"polynomials must be a list of {_LEAST_OUTPUTS} to {_MOST_OUTPUTS} integers, "
            f"not {polynomials!r}"
        )
    taps = [abs(int(polynomial)) for polynomial in listed]
    if min(taps) == 0 or max(taps) >= 1 << constraint:
        raise InputError(
            f"polynomials for K = {constraint} must be from 1 to {(1 << constraint) - 1}, not "
            f"{polynomials}; write octal as 0o171"
        )
    taps_newest = max(taps) >= 1 << (constraint - 1)
    taps_oldest = any(each & 1 for each in taps)
    if not (taps_newest and taps_oldest):
        raise InputError(
            f"the polynomials {polynomials} do not span a constraint length of {constraint}"
        )
    return tuple(map(int, listed))


def read_puncturing(puncture: Any, outputs: int) -> tuple[int, ...]:
    """A 1 for each output that is sent and a 0 for the others, in the order of sending."""
    is_matrix = isinstance(puncture, _LIST) and any(isinstance(r, str | _LIST) for r in puncture)
    if is_matrix:
        rows = [_read_marks(row) for row in puncture]
        if len(rows) != outputs or len(set(map(len, rows))) != 1:
            raise InputError(f"a puncturing matrix needs {outputs} rows of equal length")
        pattern = tuple(mark for column in zip(*rows) for mark in column)
    else:
        pattern = _read_marks(puncture)
    if not any(pattern):
        raise InputError("the puncturing pattern is empty or sends nothing; '1' sends everything")
    check_count("the length of the puncturing pattern", len(pattern), 1, _LONGEST_PATTERN)
    return (1,) if all(pattern) else pattern


def _read_marks(marks: Any) -> tuple[int, ...]:
    if isinstance(marks, str) and _MARKS.fullmatch(marks.strip()):
        return tuple(int(mark) for mark in marks if mark in "01")
    if isinstance(marks, _LIST) and all(mark in (0, 1) for mark in marks):
        return tuple(map(int, marks))
    raise InputError(
        f"the puncturing pattern must be like '110110' or, by rows, ['101', '110'], not {marks!r}"
    )


def read_exponents(polynomial: Any) -> list[int]:
    """The exponents of a scrambler's polynomial, without that of its constant term."""
    exponents: list[Any] = []
    if isinstance(polynomial, str):
        exponents = _exponents_in_text(polynomial)
    elif isinstance(polynomial, _LIST):
        exponents = list(polynomial)
    if not all(isinstance(each, Integral) for each in exponents) or not any(exponents):
        raise InputError(
            f"the polynomial must be like 'x^7 + x^4 + 1' or (7, 4), not {polynomial!r}"
        )
    if len(set(exponents)) < len(exponents):
        raise InputError(f"the polynomial {polynomial!r} repeats an exponent")
    return [check_count("an exponent", each, 1, MOST_STAGES) for each in exponents if each]


def _exponents_in_text(text: str) -> list[int]:
    """The list is empty if the text is no polynomial."""
    exponents = []
    for term in "".join(text.lower().split()).split("+"):
        match = _TERM.fullmatch(term)
        if not match:
            return []
        exponents.append(0 if term == "1" else int(match["exponent"] or 1))
    return exponents
