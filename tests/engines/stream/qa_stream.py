"""The stream language: its meaning, its compiler against its interpreter, and its errors."""

import ctypes
import ctypes.util
import os
import runpy
import textwrap

import numpy as np
import pytest

from programs import random_program
from support import ROOT, complex_noise
from widelane import InputError
from widelane.stream import (
    Program,
    ProgramError,
    Stream,
    array,
    bit,
    computer,
    external,
    int8,
    map,
    repeat,
    seq,
    transformer,
    uint8,
)

PACKETS = runpy.run_path(str(ROOT / "examples" / "packets.py"))
scrambler, BITS = PACKETS["scrambler"], np.random.default_rng(0).integers(0, 2, 1000)


@pytest.fixture(params=["interpreted", "compiled"])
def make(request):
    return lambda stage: Program(stage, interpret=request.param == "interpreted")


def load(tmp_path, text):
    (tmp_path / "user.py").write_text(text)
    return runpy.run_path(str(tmp_path / "user.py"))["program"]


def test_the_scrambler_gives_the_sequence_of_802_11(make):
    output = make(scrambler()).process(np.zeros(32, int)).output
    assert np.packbits(output).tobytes().hex() == "0ef2c902"


def test_packets(make):
    text = np.frombuffer(b"plain Python" * 3, np.uint8)
    sent = make(PACKETS["sender"](12)).process(text).output.reshape(3, -1)
    sent[1, 50] ^= 1
    result = make(PACKETS["receiver"]).process(np.c_[BITS[:21].reshape(3, 7), sent].ravel())
    assert result.controls == [(12, True), (12, False), (12, True)]
    assert np.flatnonzero(result.output != text).tolist() == [13]


@computer
def total(io: Stream[bit, None], count: int) -> int:
    value = 0
    for _ in range(count):
        value += io.take()
    return value


@transformer
def plus(io: Stream[bit, int], offset: int) -> None:
    while True:
        io.emit(io.take() + offset)


@pytest.mark.parametrize("count", [0, 1, 7, 300])
def test_a_transformer_takes_nothing_meant_for_the_next_stage(make, count):
    result = make(seq(scrambler() >> scrambler() >> total(count), plus)).process(BITS)
    assert np.array_equal(result.output, BITS[count:] + BITS[:count].sum())
    program = make(scrambler() >> total(count))
    result = program.process(BITS)
    assert (result.consumed, result.done, len(result.controls)) == (count, True, 1)
    assert program.process(BITS).consumed == 0


def arithmetic(a: int8) -> array[int, 9]:
    small: int8 = a * 3
    return array(
        int,
        [a // -7, a % -7, a % 8, small, ~a, a >> 2, round(a / 2), int(a / -3), 0 < a <= 9 or -a],
    )


def test_integers_follow_python(make):
    values = np.arange(-128, 128).tolist()
    expected = [
        [
            a // -7,
            a % -7,
            a % 8,
            (3 * a + 128) % 256 - 128,
            ~a,
            a >> 2,
            round(a / 2),
            int(a / -3),
            0 < a <= 9 or -a,
        ]
        for a in values
    ]
    assert make(map(arithmetic)).process(values).output.reshape(-1, 9).tolist() == expected


def put(items: array[int, 3], at: int) -> None:
    items[at] = 7


def through_a_slice(at: int) -> array[int, 6]:
    items = array(int, 6)
    put(items[2:5], at)
    return items


def test_a_function_writes_through_a_slice_but_not_beyond(make):
    assert make(map(through_a_slice)).process([1]).output.tolist() == [0, 0, 0, 7, 0, 0]
    with pytest.raises(ProgramError, match="outside the array"):
        make(map(through_a_slice)).process([3])


def rational(z: complex) -> complex:
    return (2 - z**2) / (z.conjugate() + 3j) * abs(z)


def test_complex_values_follow_python(make):
    z = complex_noise(0, 50)
    assert make(map(rational)).process(z).output == pytest.approx(rational(z), rel=1e-5)


def chunks(items, rng):
    cuts = np.sort(rng.integers(0, len(items) + 1, rng.choice([0, 3, 40])))
    return np.split(items, cuts)


def same(a, b):
    """Bit for bit, but for the sign of a NaN."""
    a, b = (x.view(np.float32) if x.dtype.kind == "c" else x for x in (a, b))
    return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")


RANDOM_PROGRAMS, QUICK_PROGRAMS = int(os.environ.get("WIDELANE_RANDOM_PROGRAMS", 40)), 8
SLOW_SEEDS = [
    pytest.param(seed, marks=pytest.mark.slow) for seed in range(QUICK_PROGRAMS, RANDOM_PROGRAMS)
]


@pytest.mark.parametrize("seed", [*range(QUICK_PROGRAMS), *SLOW_SEEDS][:RANDOM_PROGRAMS])
def test_random_programs(tmp_path, seed):
    text, kind = random_program(seed)
    stage, rng = load(tmp_path, text), np.random.default_rng(seed)
    items = {"float": rng.normal(size=200), "complex": complex_noise(seed, 200)}
    items = items.get(kind.rstrip("2346"))
    items = rng.integers(0, 2 if kind == "bit" else 256, 200) if items is None else items
    reference = Program(stage, interpret=True)
    compiled = Program(stage, vectorize=seed % 5 != 0, tables=seed % 7 != 0)
    for piece in chunks(items, rng):
        tags = [
            (at, rng.choice(["level", "mark"]), at - 9)
            for at in np.flatnonzero(rng.random(len(piece)) < 0.2)
        ]
        for program in (compiled, reference):
            program.set(dict.fromkeys(program.parameters, len(piece)))
        ours, theirs = compiled.process(piece, tags=tags), reference.process(piece, tags=tags)
        assert ours.tags == theirs.tags, text
        assert same(ours.output, theirs.output), text
        assert ours.ends == theirs.ends or not compiled.has_packets
        assert (ours.controls, ours.consumed, ours.done) == (
            theirs.controls,
            theirs.consumed,
            theirs.done,
        ), text


def ones(value: uint8) -> uint8:
    count = 0
    for i in range(8):
        if value >> i & 1:
            count += 1
    return count


def test_explain_tells_of_widths_and_tables(capsys):
    program = Program(map(PACKETS["pack"]) >> map(ones))
    assert np.array_equal(program.process(BITS).output, BITS.reshape(-1, 8).sum(axis=1))
    text = program.explain()
    assert "takes 8 and emits 1 a round; widths 1024 in and 128 out" in text
    assert "from 8 bits" in text and capsys.readouterr().out == text + "\n"
    assert "table" not in Program(scrambler()).explain()


@computer
def symbol(io: Stream[bit, bit]) -> None:
    for _ in range(80):
        io.emit(io.take())


def thrice(x: bit) -> array[bit, 3]:
    return array(bit, [x, x, x])


def twice(x: bit) -> array[bit, 2]:
    return array(bit, [x, x])


def test_widths_beside_a_computer_divide_its_own():
    assert "widths 40 in and 80 out" in Program(map(twice) >> symbol()).explain()
    assert "widths 80 in and 240 out" in Program(symbol() >> map(thrice)).explain()


def test_threads():
    bits = np.random.default_rng(1).integers(0, 2, 700_001, np.uint8)
    joined = Program(scrambler() >> map(thrice) >> repeat(total(1000)))
    threaded = Program(scrambler() | map(thrice) | repeat(total(1000)))
    for piece in np.split(bits, [5, 600_000]):
        assert threaded.process(piece).controls == joined.process(piece).controls
    assert np.array_equal(Program(scrambler() | scrambler()).process(bits).output, bits)


LIBC, LIBM = (ctypes.CDLL(ctypes.util.find_library(name)) for name in "cm")


@external(LIBC.memset)
def fill(items: array[uint8, 3], value: int, count: int) -> None: ...


@external(LIBM.hypotf)
def hypot(x: float, y: float) -> float: ...


def by_kernels(x: uint8) -> array[uint8, 5]:
    items = array(uint8, 5)
    fill(items[1:4], round(hypot(3 * x, 4 * x)), 3)
    return items


def test_external_kernels(make):
    assert make(map(by_kernels)).process([1, 2]).output.tolist() == [
        0,
        5,
        5,
        5,
        0,
        0,
        10,
        10,
        10,
        0,
    ]


@transformer
def counter(io: Stream[None, int]) -> None:
    n = 0
    while True:
        io.emit(n)
        n += 1


def test_a_source_needs_a_limit(make):
    program = make(counter())
    assert [program.process(limit=3).output.tolist() for _ in "ab"] == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(InputError, match="needs a limit"):
        program.process()


def permuted(items: array[int, 2]) -> int:
    value = 0
    for at in np.arange(40) // 16:
        value += items[at]
    return value


def test_a_table_of_indices_is_checked_too(make):
    with pytest.raises(ProgramError, match="outside the array"):
        make(map(permuted)).process([1, 2])


def faulty(x: int) -> int:
    items = array(int, [1, 0, 3])
    return 6 // items[x]


@pytest.mark.parametrize(
    ("item", "words"), [(3, "outside the array"), (-1, "outside"), (1, "by zero")]
)
def test_faults_name_their_line(make, item, words):
    program = make(map(faulty))
    for items in ([0, item], [0]):
        with pytest.raises(
            ProgramError, match=f"qa_stream.py:{faulty.__code__.co_firstlineno + 2}: .*{words}"
        ):
            program.process(items)
    program.reset()
    assert program.process([0, 2]).output.tolist() == [6, 2]


@pytest.mark.parametrize("items", [[0, 2], [-1], [0.5], [[0, 1]]])
def test_input_of_the_wrong_type(items):
    with pytest.raises(InputError, match="bit"):
        Program(scrambler()).process(items)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("io.emit(0.5)", "a float is no int"),
        ("io.emit(x * 1j)", "complex value is no int"),
        ("x = 1.5", "a float is no int"),
        ("x = row", "a number is needed, not array"),
        ("io.emit(row[4])", "outside array"),
        ("io.emit(row[x:])", "constant length"),
        ("io.takes(x)", "length must be a constant"),
        ("io.emit(y)", "y is not defined"),
        ("if x: y = 1\nio.emit(y)", "y may have no value here"),
        ("y = print(x)", "print cannot be called"),
        ("y = [x for _ in range(x)]", "constant number of items"),
        ("y = {x: 1}", "not supported"),
        ("y = 'text'", "not str"),
        ("import os", "not supported"),
        ("yield x", "not supported"),
        ("io.emit(plain(x))", "annotate its parameters"),
        ("TABLE[0] = x", "is a constant"),
        ("io.emit(x & 0.5)", "must be an integer"),
        ("io.run(other())", "other takes float32, but this stream takes int"),
        ("other()", "does nothing unless"),
        ("return 1", "does not match"),
        ("io.emit(1 // 0)", "ZeroDivisionError"),
    ],
)
def test_errors_name_the_users_file_and_line(tmp_path, lines, words):
    head = """from widelane.stream import *
TABLE = [1, 2]
def plain(x): return x
@computer
def other(io: Stream[float, None]) -> None: io.take()
@transformer
def stage(io: Stream[int, int]) -> None:
    row = array(int, 4)
    while True:
        x = io.take()
"""
    text = head + textwrap.indent(lines, " " * 8)
    with pytest.raises(ProgramError, match=f"user.py:{len(text.splitlines())}: .*{words}"):
        Program(load(tmp_path, text + "\nprogram = stage()"))


@transformer
def ends(io: Stream[bit, bit]) -> None:
    io.take()


def again(x: int) -> int:
    return again(x)


def sometimes(x: int) -> int:
    if x:
        return 1


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        (lambda: plus(1) >> scrambler(), "takes bit, but plus emits int"),
        (lambda: symbol() >> symbol(), "only one stage of a pipe"),
        (lambda: scrambler >> scrambler, r"as in scrambler\(\)"),
        (lambda: seq(scrambler(), symbol()), "nothing can follow it"),
        (lambda: seq(symbol(), plus(1)), "plus emits int, but symbol bit"),
        (lambda: repeat(scrambler()), "cannot be repeated"),
        (lambda: seq(symbol(), scrambler() | scrambler()), "outermost"),
        (ends, "can end: make it a computer"),
        (lambda: map(again), "calls itself"),
        (lambda: map(sometimes), "may end without returning int"),
        (lambda: map(lambda x: x), "needs a type annotation"),
        (total, "missing a required argument"),
    ],
)
def test_wrong_compositions(stage, words):
    with pytest.raises(ProgramError, match=rf"\.py:\d+: .*{words}"):
        Program(stage())


def test_a_fresh_copy_starts_at_the_start_and_keeps_its_own_state(make):
    program = make(scrambler() | scrambler() | scrambler())
    first = program.process(BITS[:100]).output
    other = program.fresh_copy()
    expected = other.process(BITS).output
    assert np.array_equal(expected, make(scrambler()).process(BITS).output)
    assert np.array_equal(np.r_[first, program.process(BITS[100:]).output], expected)


def test_the_cache_goes_by_a_programs_code_and_not_by_its_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    text = """from widelane.stream import *
def look_up(x: int) -> int:
    return {}[x]
program = map(look_up)"""
    # The second lies elsewhere, and the third differs from it only in a constant.
    for folder, blank_lines, table, files in (
        ("a", 0, [5, 6], 1),
        ("b", 9, [5, 6], 1),
        ("b", 9, [5, 7], 2),
    ):
        (tmp_path / folder).mkdir(exist_ok=True)
        path = tmp_path / folder / f"user{table[1]}.py"
        path.write_text("\n" * blank_lines + text.format(table))
        program = Program(runpy.run_path(str(path))["program"])
        assert program.process([0, 1]).output.tolist() == table
        assert len(list((tmp_path / "widelane").iterdir())) == files
        with pytest.raises(ProgramError, match=f"{folder}/{path.name}:{blank_lines + 3}: "):
            program.process([2])


def test_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = Program(scrambler()).process(BITS).output
    (path,) = (tmp_path / "widelane").iterdir()
    whole, made = path.read_bytes(), path.stat().st_ino
    assert np.array_equal(Program(scrambler()).process(BITS).output, expected)
    assert path.stat().st_ino == made
    path.write_bytes(whole[:-100])
    assert np.array_equal(Program(scrambler()).process(BITS).output, expected)
    assert path.read_bytes() == whole
