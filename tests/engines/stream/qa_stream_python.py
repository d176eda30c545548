"""The Python that people write gives what Python gives, interpreted and compiled."""

import cmath
import math

import numpy as np
import pytest

from widelane.stream import Program, ProgramError, Stream, array, computer, int32, repeat, uint8

TABLE = [[3, 1, 4], [1, 5, 9], [2, 6, 5], [3, 5, 8]]
TURNS = np.exp(1j * np.arange(6)).reshape(2, 3)
PAIRS = ((1, -2), (3, 4))
Six = array[int, 6]


@pytest.fixture(params=["interpreted", "compiled"])
def make(request):
    return lambda stage: Program(stage, interpret=request.param == "interpreted")


def functions(a: Six) -> tuple[float, float, float, float, complex, complex, int]:
    x, y = a[0] / 7, (abs(a[1]) + 1) / 3
    waves = math.tan(x) + math.asin(x / 9) + math.acos(x / 9) * math.atan(x)
    turn = cmath.exp(complex(x, y))
    return math.log10(y), math.log2(y), math.tanh(x), waves, turn, cmath.rect(x, y), math.ceil(x)


def powers(a: Six) -> tuple[float, float, float, int, int, int, complex, complex]:
    x, n, z = a[0] / 7, abs(a[1]) % 12, complex(a[2], 0.3)
    return 10 ** (x / 20), abs(x) ** 0.5, (n + 1) ** -2, 2**n, a[0] ** 9, pow(-3, n), z**11, z**-3


def loops(a: Six) -> tuple[int, int, int, int]:
    first, second, third, fourth = 0, 0, 0, 0
    for i, x in enumerate(reversed(a[1:]), start=a[0]):
        first = 3 * first + i * x
    for x, y, k in zip(a, TABLE[1], range(a[2] % 5)):
        second = 5 * second + x * y - k
    for k in reversed(range(a[3] % 4, 9, 2)):
        third = 7 * third + k
    for n, (low, high) in enumerate(PAIRS):
        fourth = 11 * fourth + n + low * a[4] + high
    return first, second, third, fourth


def square(x: int) -> int:
    return x * x


def reductions(a: Six) -> tuple[int, int, float, int, int, bool, bool, int, int]:
    x = a[5]
    doubled = [2 * x + i for i, x in enumerate(a)]
    return (
        sum(a),
        sum(square(x) * y for x, y in zip(a, reversed(a)) if x > 0) + x,
        sum(x / 4 for x in a),
        max(a) - min(abs(each) for each in a) + max((x, 3)),
        sum(sum(row[j] * a[j] for j in range(3)) for row in TABLE),
        any(x % 7 == 0 for x in a),
        all(x != 0 and 100 // x for x in a),
        doubled[abs(a[0]) % 6],
        sum(range(a[1])),
    )


def members(a: Six) -> tuple[bool, bool, bool, bool, bool, bool]:
    x = a[0] % 10
    return (
        x in (1, 5, a[1]),
        x not in {2, 3},
        x in range(8, 1, -3),
        a[0] // 4 in a[1:],
        x in TABLE[a[1] % 4],
        x / 2 in [0.5, 4],
    )


def tables(a: Six) -> tuple[int, int, complex, complex]:
    row, column = a[0] % 4, a[1] % 3
    first, _, last = TABLE[row]
    return TABLE[row][column], first - last, TURNS[row % 2, column], TURNS[-1, column]


@pytest.mark.parametrize("function", [functions, powers, loops, reductions, members, tables])
def test_as_python(make, function):
    result_type = function.__annotations__["return"]

    @computer
    def apply(io: Stream[int32, None]) -> result_type:
        return function([int(x) for x in io.takes(6)])

    rows = np.random.default_rng(0).integers(-40, 40, (150, 6))
    found = make(repeat(apply())).process(rows.ravel().astype(np.int32)).controls
    assert found == [function(row) for row in rows.tolist()]


@computer
def talks(io: Stream[uint8, uint8]) -> None:
    pair = io.takes(2)
    x = pair[0]
    print("{x}", x, pair, f"{x / 3:.2f} and {x=:#x} {len(TABLE):02}", sep="|")
    io.emit(x)
    assert x < 100, f"got {x}"
    io.emit(TABLE[x // 10][pair[1]] + 2 ** (3 - x % 10))


def test_print(make, capsys):
    assert make(repeat(talks())).process([11, 1, 2, 0]).output.tolist() == [11, 9, 2, 5]
    assert capsys.readouterr().out.splitlines() == [
        "{x}|11|[11  1]|3.67 and x=0xb 04",
        "{x}|2|[2 0]|0.67 and x=0x2 04",
    ]


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([200, 0], r"qa_stream_python.py:\d+: `x < 100` does not hold: got 200"),
        ([40, 0], "outside the array"),
        ([10, 3], "outside the array"),
        ([4, 0], "negative power"),
    ],
)
def test_faults(make, items, words):
    program = make(repeat(talks()))
    with pytest.raises(ProgramError, match=words) as caught:
        program.process([0, 0, *items, 1, 1])
    assert caught.value.result.output.tolist() == [0, 11, items[0]]
    with pytest.raises(ProgramError, match=words):
        program.process([1, 1])


@computer
def with_else(io: Stream[int32, None]) -> None:
    for _ in range(3):
        if io.take():
            break
    else:
        io.take()


@computer
def with_is(io: Stream[int32, None]) -> bool:
    return io.take() is None


@computer
def with_filter(io: Stream[int32, None]) -> int:
    return max(x for x in io.takes(4) if x)


@computer
def with_wrong_format(io: Stream[int32, None]) -> None:
    print(f"{io.take() / 2:x}")


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        (with_else, "a loop's `else`"),
        (with_is, "operator `is`"),
        (with_filter, "max needs a constant number"),
        (with_wrong_format, "format code 'x'"),
    ],
)
def test_an_error_names_the_construct(stage, words):
    with pytest.raises(ProgramError, match=words):
        Program(stage())
