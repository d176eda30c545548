"""Builds arithmetic on any mix of numbers. At 64 bits each result is Python's, to the last bit."""

from typing import Any

from widelane.stream.compiler.builder import Builder
from widelane.stream.compiler.ir import Const, Op
from widelane.stream.language.types import FLOAT, INT, bit, uint64

_BITWISE = "and", "or", "xor"
_COMPARISONS = "lt", "le", "eq", "ne"


class Operators(Builder):
    def binary(self, name: str, left: Any, right: Any) -> Any:
        left, right = self.number(left), self.number(right)
        if name in (*_BITWISE, "shl", "shr"):
            for value in (left, right):
                self.whole(value, "an operand of &, |, ^, << or >>")
        if "c" in (left.type.kind, right.type.kind):
            return self._complex(name, left, right)
        if left.type.is_integer and right.type.is_integer and name != "div":
            return self._integer(name, left, right)
        kind = self.real_type(left, right)
        left, right = self.cast(left, kind), self.cast(right, kind)
        if name in ("floordiv", "mod"):
            return self._floored(name, self.plain(left), self.plain(right))
        return Op(name, (left, right), bit if name in _COMPARISONS else kind)

    def _integer(self, name: str, left: Any, right: Any) -> Any:
        if name in ("shl", "shr"):
            return Op(name, (left, right), uint64 if left.type == uint64 else INT)
        kinds = {left.type.kind, right.type.kind}
        if name in _COMPARISONS and uint64 in (left.type, right.type) and "i" in kinds:
            return self._compare_mixed(name, self.plain(left), self.plain(right))
        left, right = self.common(left, right)
        bits = [
            v.type == bit or (isinstance(v, Const) and v.value in (0, 1)) for v in (left, right)
        ]
        if name in _COMPARISONS or (name in _BITWISE and all(bits)):
            return Op(name, (left, right), bit)
        return Op(name, (left, right), uint64 if left.type == uint64 else INT, self.where)

    def _compare_mixed(self, name: str, left: Any, right: Any) -> Any:
        """A negative number is below every uint64, though it would convert to a large one."""
        signed, if_negative = (right, (0, -1)) if left.type == uint64 else (left, (-1, 0))
        return self.select(
            self.binary("lt", signed, 0),
            self.binary(name, *if_negative),
            self.binary(name, *self.common(left, right)),
        )

    def _floored(self, name: str, left: Any, right: Any) -> Any:
        """// and % of reals. C's remainder has the dividend's sign, and Python's the divisor's."""
        do, kind = self.binary, left.type
        rest = self.plain(Op("fmod", (left, right), kind))
        signs_differ = do("ne", do("lt", rest, 0), do("lt", right, 0))
        goes_down = self.plain(do("and", signs_differ, self.truth(rest)))
        if name == "mod":
            rest = self.select(
                self.truth(rest), rest, self.select(do("lt", right, 0), kind(-0.0), 0)
            )
            return self.select(goes_down, do("add", rest, right), rest)
        quotient = self.plain(do("sub", do("div", do("sub", left, rest), right), goes_down))
        floor = self.plain(Op("floor", (quotient,), kind))
        return do("add", floor, do("lt", 0.5, do("sub", quotient, floor)))  # the division rounds

    def _complex(self, name: str, left: Any, right: Any) -> Any:
        if name in ("lt", "le"):
            self.fail("complex values have no order")
        if name in ("floordiv", "mod"):
            self.fail("complex values have no // or %")
        if name == "mul" and left.type.kind != "c":
            left, right = right, left
        part, do = self.real_type(left, right), self.binary
        a, b, c, d = (self.cast(each, part) for each in (*self.parts(left), *self.parts(right)))
        if name in ("eq", "ne"):
            return do("and" if name == "eq" else "or", do(name, a, c), do(name, b, d))
        if name in ("add", "sub"):
            return self.joined(do(name, a, c), do(name, b, d))
        if right.type.kind != "c":
            c = self.plain(c)
            return self.joined(do(name, a, c), do(name, b, c))
        if name == "mul":
            return self.joined(
                do("sub", do("mul", a, c), do("mul", b, d)),
                do("add", do("mul", a, d), do("mul", b, c)),
            )
        return self._quotient(a, b, c, d)

    def _quotient(self, a: Any, b: Any, c: Any, d: Any) -> Any:
        """(a + jb) / (c + jd) by Smith's method, which squares nothing and so does not overflow."""
        do = self.binary
        is_flat = self.plain(do("le", self.magnitude(d), self.magnitude(c)))
        # A steep divisor is turned by a right angle, and the dividend with it.
        a, b, c, d = (
            self.plain(self.select(is_flat, flat, steep))
            for flat, steep in ((a, b), (b, self.negated(a)), (c, d), (d, self.negated(c)))
        )
        ratio = self.plain(do("div", d, c))
        scale = self.plain(do("add", c, do("mul", d, ratio)))
        return self.joined(
            do("div", do("add", a, do("mul", b, ratio)), scale),
            do("div", do("sub", b, do("mul", a, ratio)), scale),
        )

    def raised(self, base: Any, exponent: int) -> Any:
        base = self.plain(self.number(base))
        if base.type == FLOAT and exponent > 2:
            return Op("pow", (base, self.cast(exponent, FLOAT)), FLOAT)
        result = None
        for place in range(exponent.bit_length()):
            if place:
                base = self.plain(self.binary("mul", base, base))
            if exponent >> place & 1:
                result = base if result is None else self.binary("mul", result, base)
        return result

    def negated(self, value: Any) -> Any:
        value = self.number(value)
        if value.type.kind == "c":
            return self.joined(*map(self.negated, self.parts(value)))
        fits_int = value.type.is_integer and value.type != uint64
        return Op("neg", (value,), INT if fits_int else value.type)

    def magnitude(self, value: Any) -> Any:
        value = self.number(value)
        if value.type.kind == "u":
            return value
        if value.type.kind != "c":
            return Op("abs", (value,), INT if value.type.is_integer else value.type)
        if value.type.part == FLOAT:
            return Op("hypot", self.parts(value), FLOAT)
        squares = (self.binary("mul", part, part) for part in self.parts(value))
        return Op("sqrt", (self.binary("add", *squares),), value.type.part)

    def truth(self, value: Any) -> Any:
        value = self.number(value)
        return value if value.type == bit else self.binary("ne", value, 0)

    def select(self, test: Any, yes: Any, no: Any) -> Op:
        yes, no = self.common(yes, no)
        return Op("select", (test, yes, no), yes.type if yes.type == no.type else INT)
