"""Parameters, which change while a program runs."""

import pytest

from widelane import InputError
from widelane.stream import Program, Stream, bit, map, parameter, transformer, uint8

GAIN, TURN = parameter("gain", float, 1.0), parameter("turn", complex, 1)
MASK, FLIP = parameter("mask", uint8, 0), parameter("flip", bit, 0)


@transformer
def integrator(io: Stream[float, complex], gain: float) -> None:
    total = 0.0
    while True:
        total += gain * io.take()
        io.emit(total * TURN)


def turned(value: complex) -> complex:
    return value * TURN


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize("in_threads", [False, True])
def test_a_change_keeps_the_state(interpret, in_threads):
    first, second = integrator(GAIN), map(turned)
    program = Program(first | second if in_threads else first >> second, interpret=interpret)
    other = program.fresh_copy()
    assert program.process([1.0, 2.0]).output.tolist() == [1, 3]
    program.set({"gain": 10, "turn": 1j})
    assert program.process([1.0, 2.0]).output.tolist() == [-13, -33]
    program.reset()
    assert program.process([1.0]).output.tolist() == [-10]
    assert other.process([1.0]).output.tolist() == [1] and other.parameters["gain"] == 1


def parity(x: uint8) -> bit:
    result = FLIP
    for i in range(8):
        result ^= ((x & MASK) >> i) & 1
        result ^= (result << 1) % 3 // 3
    return bit(result)


def test_a_table_does_not_freeze_a_parameter():
    program = Program(map(parity))
    for mask, flip in ((0, 0), (0x35, 0), (0xF1, 1)):
        program.set({"mask": mask, "flip": flip})
        expected = [(x & mask).bit_count() % 2 ^ flip for x in range(256)]
        assert program.process(range(256)).output.tolist() == expected


def test_refused():
    program = Program(map(parity))
    for make, words in (
        (lambda: program.set({"mask": 1, "gain": 2}), "no parameter 'gain'; it has flip, mask"),
        (lambda: program.set({"flip": 1, "mask": 256}), "uint8, which 256 is not"),
        (lambda: parameter("gain", float, 1j), "which 1j is not"),
        (lambda: parameter("gain", float, "1"), "which '1' is not"),
        (lambda: Program(integrator(MASK)), "would keep the first value"),
        (lambda: Program(integrator(parameter("turn", float, 1))), "two parameters are named turn"),
    ):
        with pytest.raises(InputError, match=words):
            make()
    assert program.parameters == {"flip": 0, "mask": 0}
