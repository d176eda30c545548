"""The stream language's numbers against Python's own."""

import cmath
import ctypes
import ctypes.util
import math

import numpy as np
import pytest

from support import complex_noise
from widelane.stream import (
    Program,
    ProgramError,
    Stream,
    array,
    bit,
    complex64,
    computer,
    external,
    float32,
    map,
    repeat,
    transformer,
    uint32,
    uint64,
)

LIBC, LIBM = (ctypes.CDLL(ctypes.util.find_library(name)) for name in "cm")


@pytest.fixture(params=["interpreted", "compiled"])
def make(request):
    return lambda stage: Program(stage, interpret=request.param == "interpreted")


@computer
def phase_after(io: Stream[bit, None], step: float, count: int) -> float:
    phase = 0.0
    for _ in range(count):
        phase += step
    return phase


def test_a_tone_keeps_its_frequency_for_an_hour():
    step, count = 2 * math.pi * 1000 / 48_000, 3600 * 48_000
    (phase,) = Program(phase_after(step, count)).process().controls
    assert phase / (2 * math.pi * 3600) == pytest.approx(1000, abs=1e-4)


def reals(x: float, y: float) -> tuple[float, float, float, float, float, float]:
    x = x * 1.1 + 1e-9
    return x % y, x // y, -x % 0.1, x**3, x / y, math.sin(x) + round(x * 1e9)


def complexes(z: complex, w: complex) -> tuple[complex, complex, complex, float, float]:
    z = z * (0.1 + 0.3j)
    return z / w, 1e200 / (w * 1e200), z**5, abs(z * 1e200), cmath.phase(z)


@computer
def of_reals(io: Stream[float, None]) -> tuple[float, float, float, float, float, float]:
    return reals(io.take(), io.take())


@computer
def of_complexes(io: Stream[complex, None]) -> tuple[complex, complex, complex, float, float]:
    pair = io.takes(2)
    return complexes(pair[0], pair[1])


def test_reals_are_pythons_to_the_last_bit(make):
    z = 10 * complex_noise(0, 200, 2)
    for stage, function, pairs in ((of_reals, reals, z.real), (of_complexes, complexes, z)):
        controls = make(repeat(stage())).process(pairs.ravel()).controls
        assert controls == [function(*pair) for pair in pairs.tolist()]


def plain_sum(x: float) -> float:
    return x + 1e-9 - x


def narrow_sum(x: float32) -> float32:
    return x + 1e-9 - x


def rotated(zs: array[complex, 2]) -> array[complex64, 2]:
    return array(complex, [zs[1], zs[0]])


def test_streams_have_32_bits_and_so_do_the_explicit_types(make):
    plain, narrow = make(map(plain_sum) >> map(narrow_sum)), make(map(narrow_sum))
    assert (plain.input_dtype, plain.output_dtype) == (np.float32, np.float32)
    assert make(map(plain_sum)).process([1.0]).output == pytest.approx([1e-9], rel=1e-6)
    assert narrow.process([1.0]).output.tolist() == [0]
    output = make(map(rotated)).process([1j, 2]).output
    assert output.dtype == np.complex64 and output.tolist() == [2, 1j]


@external(LIBC.memmove)
def move(target: array[float, 3], source: array[float, 3], size: int) -> None: ...


@external(LIBM.sqrtf)
def root(x: float) -> float: ...


@computer
def shifted(io: Stream[bit, None]) -> tuple[float, float, float, float]:
    values = array(float, [0.1, 2, 3, 0.1])
    move(values[1:4], values[0:3], 12)
    return values[0], values[2], values[3], root(values[2] + 2)


def test_an_external_float_is_cs(make):
    assert make(shifted()).process().controls == [(0.1, 2, 3, 2)]


def antipodal(x: bit) -> int:
    x = 2 * x - 1
    return x


def xorshift(x: uint32) -> uint32:
    x ^= x << 13
    x ^= x >> 17
    return x


def test_a_bit_parameter_takes_any_integer_and_a_register_wraps(make):
    assert make(map(antipodal)).process([0, 1]).output.tolist() == [-1, 1]
    shifted = (0xFFFFFFFF ^ 0xFFFFFFFF << 13) & 0xFFFFFFFF
    assert make(map(xorshift)).process([0xFFFFFFFF]).output.tolist() == [shifted ^ shifted >> 17]


def in_a_name(x: bit) -> int:
    y: bit = x
    y = 2 * y - 1
    return y


def in_an_array(xs: array[bit, 1]) -> int:
    xs[0] = 1 - 2 * xs[0]
    return xs[0]


@pytest.mark.parametrize("function", [in_a_name, in_an_array])
def test_minus_one_is_not_kept_in_a_bit(function):
    with pytest.raises(ProgramError, match=r"numbers.py:\d+: this can be -1, which is no bit"):
        Program(map(function))


def unsigned(x: uint64) -> array[uint64, 9]:
    copy = x
    return array(
        uint64,
        [copy >> 60, x // 10, x % 1000, x > -1, x < 5, -x, x * 3, uint64(x / 2), x == -1],
    )


@transformer
def generator(io: Stream[None, uint64], seed: uint64) -> None:
    state = seed
    while True:
        state ^= state << 13
        state ^= state >> 7
        state ^= state << 17
        io.emit(state)


def test_uint64(make):
    values, mask = [0, 3, 2**63, 2**64 - 1], 2**64 - 1
    expected = [
        [x >> 60, x // 10, x % 1000, True, x < 5, -x & mask, x * 3 & mask, int(x / 2), False]
        for x in values
    ]
    assert make(map(unsigned)).process(values).output.reshape(-1, 9).tolist() == expected
    state = 1
    for output in make(generator(1)).process(limit=20).output.tolist():
        state ^= state << 13 & mask
        state ^= state >> 7
        state ^= state << 17 & mask
        assert output == state
