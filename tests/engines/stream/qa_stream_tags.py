"""Tags in the stream language."""

import numpy as np
import pytest

from widelane import InputError
from widelane.stream import Program, Stream, array, computer, map, repeat, seq, tag, transformer

GAIN, ROUND = tag("gain", int), tag("round")


@pytest.fixture(params=["interpreted", "compiled"])
def make(request):
    return lambda stage: Program(stage, interpret=request.param == "interpreted")


@transformer
def amplifier(io: Stream[int, int]) -> None:
    gain = 1
    while True:
        if io.has_tag(GAIN):
            gain = io.tag(GAIN)
        io.emit(io.take() * gain)


@transformer
def marker(io: Stream[int, int]) -> None:
    while True:
        x = io.take()
        if x % 10 == 0:
            io.put_tag(GAIN, x)
        io.emit(x)


def same(items: array[int, 4]) -> array[int, 4]:
    return items


def twice(x: int) -> array[int, 2]:
    return [x, x]


ITEMS = np.arange(1, 41)
AMPLIFIED = ITEMS * np.maximum(ITEMS // 10 * 10, 1)


@pytest.mark.parametrize(
    "stage",
    [
        marker() >> amplifier(),
        marker() >> map(same) >> amplifier(),
        marker() >> (map(same) >> map(same) >> amplifier()) >> map(same),
        marker() | map(same) | amplifier(),
    ],
)
@pytest.mark.parametrize("pieces", [1, 7, 40])
def test_tags_reach_later_stages_and_the_caller(make, stage, pieces):
    program, output, tags = make(stage), [], []
    for piece in np.array_split(ITEMS, pieces):
        result = program.process(piece)
        tags += [(len(output) + at, name, value) for at, name, value in result.tags]
        output += result.output.tolist()
    assert output == AMPLIFIED.tolist()
    assert tags == [(x - 1, "gain", x) for x in (10, 20, 30, 40)]


def test_the_callers_tags_pass_too_and_a_stages_own_wins(make):
    program = make(map(same) >> marker() >> amplifier())
    result = program.process([1, 2, 10, 3], tags=[(2, "gain", 7), (1, "gain", 5), (0, "other", "")])
    assert result.output.tolist() == [1, 10, 100, 30]
    assert result.tags == [(1, "gain", 5), (2, "gain", 10)]


def test_a_stage_that_changes_the_rate_drops_them(make):
    result = make(marker() >> map(twice) >> amplifier()).process([10, 1])
    assert result.output.tolist() == [10, 10, 1, 1] and not result.tags


@computer
def up_to_a_tag(io: Stream[int, None]) -> int:
    total = io.take()
    while not io.has_tag(ROUND):
        total += io.take()
    return total


def test_looking_at_an_item_does_not_take_it(make):
    tags = [(2, "round"), (5, "round")]
    assert make(repeat(up_to_a_tag())).process(ITEMS, tags=tags).controls == [3, 12]


def test_a_limit_keeps_tags_on_their_items(make):
    program = make(amplifier())
    first = program.process(ITEMS, limit=2, tags=[(2, "gain", 3)])
    assert (first.output.tolist(), first.consumed) == ([1, 2], 2)
    assert program.process(ITEMS[2:4], tags=[(0, "gain", 3)]).output.tolist() == [9, 12]


@transformer
def insistent(io: Stream[int, int]) -> None:
    while True:
        io.emit(io.tag(GAIN) * io.take())


def test_wrong_tags(make):
    with pytest.raises(InputError, match=r"\.py:\d+: the next item has no tag gain"):
        make(insistent()).process([1, 2], tags=[(0, "gain", 2)])
    with pytest.raises(InputError, match=r"gain is of type int, which 0\.5 is not"):
        make(insistent()).process([1], tags=[(0, "gain", 0.5)])
    with pytest.raises(InputError, match="on item 1, but there are 1"):
        make(insistent()).process([1], tags=[(1, "gain", 1)])


@transformer
def positive(io: Stream[int, int]) -> None:
    while True:
        x = io.take()
        if x > 0:
            io.emit(x)


@computer
def packet(io: Stream[int, int]) -> int:
    length = io.take()
    io.emit(length)
    for _ in range(length):
        io.emit(io.take())
    return length


def test_which_programs_keep_step():
    assert Program(repeat(packet()) >> map(same)).keeps_step()
    assert Program(seq(packet(), marker() >> amplifier())).keeps_step()
    assert Program(marker() | map(twice)).keeps_step(1, 2)
    for stage in (positive(), map(twice), seq(up_to_a_tag(), marker()), map(same) >> packet()):
        assert not Program(stage).keeps_step()
