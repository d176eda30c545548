"""Random stream programs, as source text."""

import random

HEADER = """import cmath, math
from widelane.stream import *

TABLE = array(int16, [(37 * i * i) % 1000 - 500 for i in range(256)])
GRID = [[3, 1, 4], [1, 5, 9]]
KNOB = parameter("knob", int16, 3)
LEVEL = tag("level", int16)
MARK = tag("mark")

def parity(value: uint8) -> bit:
    total = 0
    for i in range(8):
        if value >> i & 1:
            total += 1
    return total

def bump(items: array[int16, 5], at: int) -> int:
    items[at % 5] += 3
    if items[0] > 9:
        return items[1]
    return -at
"""
TYPES = ["bit", "uint8", "int16", "int", "uint64", "float", "complex", "float32", "complex64"]


class Writer:
    """Every endless loop takes an item each round, so that no program runs for ever."""

    def __init__(self, seed):
        self.rng, self.definitions = random.Random(seed), []
        self.has_tags = seed % 2 == 1

    def integer(self, depth=2):
        pick = self.rng.choice
        if depth == 0:
            return pick(
                [
                    "a",
                    "b",
                    "k",
                    "flag",
                    "wide",
                    "row[2]",
                    "row[a % 5]",
                    "TABLE[b]",
                    str(pick([0, 1, 3, -7, 2**40])),
                ]
            )
        x, y = self.integer(depth - 1), self.integer(depth - 1)
        return pick(
            [
                *(
                    f"({x} {sign} {y})"
                    for sign in ("+", "-", "*", "&", "|", "^", "<", "==", ">=", "and", "or")
                ),
                f"(a << ({y} & 7))",
                f"(b - {x} >> 2)",
                f"({x} // ({y} | 1))",
                f"({x} % ({y} | 1))",
                f"({x} if {y} else b)",
                f"min({x}, a)",
                f"abs({x} - a)",
                f"(not {x})",
                f"int8(a + {x})",
                f"round({self.real(depth - 1)})",
                "parity(b)",
                f"(KNOB + {x})",
                f"((a + {x}) ** (b & 3))",
                f"(a + {x} in (0, 3, 5))",
                "(b not in row)",
                "GRID[a & 1][b % 3]",
                "sum(row)",
                f"sum(v * {self.integer(0)} for v in row)",
                "any(v > a for v in row)",
                f"(row[1] + bump(row, {x}))",
            ]
        )

    def real(self, depth=2):
        pick = self.rng.choice
        if depth == 0:
            return pick(["f", "g", "w.imag", "z.real", "z.imag", "0.3", "float(b)"])
        x, y = self.real(depth - 1), self.real(depth - 1)
        forms = [f"({x} + {y})", f"({x} * {y})", f"(f / {y})", f"max({x}, f)", f"math.sin({x})"]
        forms += [f"(g % {y})", f"(f // {y})", f"((g + {x}) ** 3)", "abs(w)"]
        forms += [f"math.tanh(f + {x})", "math.log10(abs(f))", "abs(f) ** g"]
        return pick(
            [*forms, "abs(z)", "cmath.phase(z)", "math.sqrt(f)", f"(f - {self.integer(0)})"]
        )

    def value(self, kind):
        if kind.startswith("complex"):
            return self.rng.choice(
                [
                    "z * z.conjugate() - 1j",
                    "z / (f + 2j)",
                    "w * z",
                    "g / w",
                    "cmath.exp(1j * f)",
                    f"complex({self.real()}, b)",
                ]
            )
        if kind == "bit":  # a difference of bits would be refused
            return f"bit({self.integer()})"
        return self.real() if kind.startswith("float") else self.integer()

    def work(self):
        return self.rng.choice(
            [
                [f"a = {self.integer()}"],
                [f"b = {self.integer()}", "flag = b"],
                [f"f = {self.real()}"],
                [f"z = {self.value('complex')}"],
                ["row[0:4] = row[1:5]", f"row[4] = {self.integer(1)}"],
                ["a, b = b, a"],
                ["for place, v in enumerate(reversed(row)):", "    a += place * v"],
                ["for u, v in zip(row, GRID[b & 1]):", "    a ^= u + v"],
                ["assert b < 256, f'{b}'"],
                [f"wide = wide * 6364136223846793005 + {self.integer(1)}"],
                [f"g = {self.real()}", f"w = {self.value('complex')}"],
                [
                    f"if {self.integer(1)}:",
                    f"    row[b % 5] += {self.integer(1)}",
                    "else:",
                    "    flag ^= 1",
                ],
                [
                    "for i in range(a & 7, 0, -2):",
                    "    if i == b & 3:",
                    "        continue",
                    "    a += i",
                ],
            ]
        )

    def tag_use(self):
        return self.rng.choice(
            [
                ["if io.has_tag(LEVEL):", "    b += io.tag(LEVEL)"],
                ["if io.has_tag(MARK):", "    b += 7"],
                ["if b % 3 == 0:", f"    io.put_tag(LEVEL, {self.integer(1)})"],
                ["if b % 5 == 0:", "    io.put_tag(MARK)"],
            ]
        )

    def take(self, kind):
        count, use = (
            self.rng.choice([1, 1, 1, 2, 3, 8]),
            {"float": "f", "complex": "z", "float32": "g", "complex64": "w"}.get(kind, "b"),
        )
        if count == 1:
            return [f"{use} += io.take()"]
        if self.rng.random() < 0.5:
            return [f"for _ in range({count}):", f"    {use} += io.take()"]
        return [f"for item in io.takes({count}):", f"    {use} = item - {use}"]

    def emit(self, kind):
        first, second = self.value(kind), self.value(kind)
        third = "f" if kind.startswith(("float", "complex")) else "b"
        return self.rng.choice(
            [
                *[[f"io.emit({first})"]] * 3,
                [f"io.emit(array({kind}, [{first}, {second}, {third}]))"],
                ["for _ in range(2):", f"    io.emit({first})"],
                [f"if {self.integer(1)}:", f"    io.emit({first})"],
                ["if flag:", f"    io.emit({first})", "else:", f"    io.emit({second})"],
            ]
        )

    def leaf(self, source, target, is_computer):
        rng, name = self.rng, f"stage{len(self.definitions)}"
        parts = [
            self.take(source),
            self.work(),
            self.emit(target),
            *[self.emit(target), self.take(source)][: rng.choice([0, 0, 0, 1, 2])],
        ]
        while self.has_tags and rng.random() < 0.6:
            parts.insert(rng.randrange(len(parts) + 1), self.tag_use())
        if rng.random() < 0.3:
            rng.shuffle(parts)
        body = [line for part in parts for line in part]
        head = "while True:"
        if is_computer:
            head = rng.choice(["for _ in range(12):", "for _ in range(1 + k % 40):", head])
            if head == "while True:":
                body += ["if b % 11 == 3:", "    break"]
        lines = [
            "a = k",
            "b: uint8 = 5",
            "flag: bit = 0",
            "f = 0.5",
            "g: float32 = 0.7",
            "w: complex64 = 2j",
            "wide: uint64 = -3",
            "z = 1 + 1j",
            "row = array(int16, 5)",
        ]
        lines += self.emit(target) if rng.random() < 0.15 else []
        lines += [head, *(f"    {line}" for line in body)]
        if is_computer:
            lines.append("return a + b")
        self.definitions.append(
            f"@{'computer' if is_computer else 'transformer'}\n"
            f"def {name}(io: Stream[{source}, {target}], k: int = {rng.randrange(50)}) -> "
            f"{'int' if is_computer else None}:\n" + "".join(f"    {line}\n" for line in lines)
        )
        return name

    def stage(self, source, target, is_computer, depth):
        rng, form = self.rng, self.rng.choice(["pipe", "pipe", "seq", "repeat"]) if depth else ""
        if form == "pipe":
            middle, first = rng.choice(TYPES), rng.random() < 0.5
            up = self.stage(source, middle, is_computer and first, depth - 1)
            down = self.stage(middle, target, is_computer and not first, rng.randrange(depth))
            return f"({up} >> {down})"
        if form == "seq":
            before = self.stage(source, target, True, depth - 1)
            after = (
                self.stage(source, target, is_computer, depth - 1)
                if rng.random() < 0.6
                else self.leaf(source, target, is_computer)
            )
            return f"seq({before}, {after})"
        if form == "repeat" and not is_computer:
            name = f"stage{len(self.definitions)}"
            self.definitions.append("")
            inner = self.stage(source, target, True, depth - 1)
            self.definitions.append(
                f"@computer\ndef {name}(io: Stream[{source}, {target}]) -> int:\n"
                f"    io.take()\n    return io.run({inner})\n"
            )
            return f"repeat({name}())"
        return f"{self.leaf(source, target, is_computer)}()"


def random_program(seed):
    """The text of a module that defines `program`, and the type that it takes."""
    writer = Writer(seed)
    source, target = (writer.rng.choice(TYPES) for _ in "io")
    stage = writer.stage(source, target, writer.rng.random() < 0.3, writer.rng.randint(1, 3))
    return "\n".join([HEADER, *writer.definitions, f"program = {stage}\n"]), source
