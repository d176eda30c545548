"""Builds arithmetic on any mix of numbers. At 64 bits each result is Python's, to the last bit."""

from typing import Any

from widelane.stream.compiler.builder import Builder
from widelane.stream.compiler.ir import (
    Assign,
    Block,
    Const,
    Exit,
    If,
    Index,
    Loop,
    Op,
    Report,
    Var,
    View,
    as_template,
    integer,
    is_constant,
)
from widelane.stream.language.types import FLOAT, INT, Array, Scalar, array_of, bit, uint64

_BITWISE = "and", "or", "xor"
_SHIFTS = "shl", "shr"
_COMPARISONS = "lt", "le", "eq", "ne"
_HIGHEST_PRODUCT = 8  # a constant power up to this is a product
_HIGHEST_COMPLEX_POWER = 100  # that Python multiplies out


def _is_zero_or_one(value: Any) -> bool:
    return value.type == bit or (isinstance(value, Const) and value.value in (0, 1))


class Operators(Builder):
    """Complex numbers, and the // and % of reals, are reduced here to simpler operations."""

    def binary(self, name: str, left: Any, right: Any) -> Any:
        """The operation of that name in arithmetic.py, on two numbers of any types."""
        left, right = self.number(left), self.number(right)
        if name in (*_BITWISE, *_SHIFTS):
            for value in (left, right):
                self.whole(value, "an operand of &, |, ^, << or >>")
        if left.type.is_complex or right.type.is_complex:
            return self._complex(name, left, right)
        if left.type.is_integer and right.type.is_integer and name != "div":
            return self._integer(name, left, right)
        kind = self.real_type(left, right)
        left, right = self.cast(left, kind), self.cast(right, kind)
        if name in ("floordiv", "mod"):
            return self._floored(name, self.reusable(left), self.reusable(right))
        return Op(name, (left, right), bit if name in _COMPARISONS else kind)

    def add(self, left: Any, right: Any) -> Any:
        return self.binary("add", left, right)

    def sub(self, left: Any, right: Any) -> Any:
        return self.binary("sub", left, right)

    def mul(self, left: Any, right: Any) -> Any:
        return self.binary("mul", left, right)

    def div(self, left: Any, right: Any) -> Any:
        return self.binary("div", left, right)

    def less(self, left: Any, right: Any) -> Any:
        return self.binary("lt", left, right)

    def _integer(self, name: str, left: Any, right: Any) -> Any:
        if name in _SHIFTS:
            return Op(name, (left, right), uint64 if left.type == uint64 else INT)
        has_uint64 = uint64 in (left.type, right.type)
        has_signed = "i" in (left.type.kind, right.type.kind)
        if name in _COMPARISONS and has_uint64 and has_signed:
            return self._compare_mixed(name, self.reusable(left), self.reusable(right))
        left, right = self.common(left, right)
        is_logic = name in _BITWISE and _is_zero_or_one(left) and _is_zero_or_one(right)
        if name in _COMPARISONS or is_logic:
            return Op(name, (left, right), bit)
        return Op(name, (left, right), uint64 if has_uint64 else INT, self.where)

    def _compare_mixed(self, name: str, left: Any, right: Any) -> Any:
        """A negative number is below every uint64, though it would convert to a large one."""
        # If the signed operand is negative, the two compare as -1 and 0 do.
        signed, stand_ins = (right, (0, -1)) if left.type == uint64 else (left, (-1, 0))
        return self.select(
            self.less(signed, 0),
            self.binary(name, *stand_ins),
            self.binary(name, *self.common(left, right)),
        )

    def _floored(self, name: str, dividend: Any, divisor: Any) -> Any:
        """// and % of reals. C's remainder has the dividend's sign, and Python's the divisor's."""
        kind = dividend.type
        rest = self.reusable(Op("fmod", (dividend, divisor), kind))
        signs_differ = self.binary("ne", self.less(rest, 0), self.less(divisor, 0))
        goes_down = self.reusable(self.binary("and", signs_differ, self.truth(rest)))
        if name == "mod":
            signed_zero = self.select(self.less(divisor, 0), kind(-0.0), 0)
            rest = self.select(self.truth(rest), rest, signed_zero)
            return self.select(goes_down, self.add(rest, divisor), rest)
        toward_zero = self.div(self.sub(dividend, rest), divisor)
        quotient = self.reusable(self.sub(toward_zero, goes_down))
        # The division may have rounded to just below the whole number that it should give.
        floor = self.reusable(Op("floor", (quotient,), kind))
        return self.add(floor, self.less(0.5, self.sub(quotient, floor)))

    def _complex(self, name: str, left: Any, right: Any) -> Any:
        """The operands are a + jb and c + jd."""
        if name in ("lt", "le"):
            self.fail("complex values have no order")
        if name in ("floordiv", "mod"):
            self.fail("complex values have no // or %")
        if name == "mul" and not left.type.is_complex:
            left, right = right, left
        part = self.real_type(left, right)
        a, b, c, d = (self.cast(each, part) for each in (*self.parts(left), *self.parts(right)))
        if name in ("eq", "ne"):
            both = "and" if name == "eq" else "or"
            return self.binary(both, self.binary(name, a, c), self.binary(name, b, d))
        if name in ("add", "sub"):
            return self.joined(self.binary(name, a, c), self.binary(name, b, d))
        if not right.type.is_complex:  # a real factor or divisor acts on each part
            c = self.reusable(c)
            return self.joined(self.binary(name, a, c), self.binary(name, b, c))
        if name == "mul":
            real = self.sub(self.mul(a, c), self.mul(b, d))
            imag = self.add(self.mul(a, d), self.mul(b, c))
            return self.joined(real, imag)
        return self._quotient(a, b, c, d)

    def _quotient(self, a: Any, b: Any, c: Any, d: Any) -> Any:
        """(a + jb) / (c + jd) by Smith's method, which squares nothing and so does not overflow."""
        is_flat = self.reusable(self.binary("le", self.magnitude(d), self.magnitude(c)))
        # A steep divisor is turned by a right angle, and the dividend with it.
        turned = b, self.negated(a), d, self.negated(c)
        a, b, c, d = (
            self.reusable(self.select(is_flat, flat, steep))
            for flat, steep in zip((a, b, c, d), turned)
        )
        ratio = self.reusable(self.div(d, c))
        scale = self.reusable(self.add(c, self.mul(d, ratio)))
        real = self.div(self.add(a, self.mul(b, ratio)), scale)
        imag = self.div(self.sub(b, self.mul(a, ratio)), scale)
        return self.joined(real, imag)

    def raised(self, base: Any, exponent: Any) -> Any:
        base, exponent = self.reusable(self.number(base)), self.number(exponent)
        whole = exponent.value if isinstance(exponent, Const) and exponent.type.is_integer else None
        if base.type.is_complex or exponent.type.is_complex:
            if whole is None or abs(whole) > _HIGHEST_COMPLEX_POWER:
                self.fail("a complex power must be a whole constant up to 100: use cmath.exp")
            if whole == 0:
                return self.cast(1, base.type)
            product = self._multiplied(base, abs(whole))
            return product if whole > 0 else self.div(self.cast(1, base.type), product)
        # For a float Python calls pow(), which rounds once where products round several times.
        if whole is not None and 1 <= whole <= (2 if base.type == FLOAT else _HIGHEST_PRODUCT):
            return self._multiplied(base, whole)
        if base.type.is_integer and exponent.type.is_integer and (whole is None or whole >= 0):
            return self._integer_power(base, exponent)
        real = self.real_type(base, exponent)
        return Op("pow", (self.cast(base, real), self.cast(exponent, real)), real)

    def _integer_power(self, base: Any, exponent: Any) -> Var:
        """A negative exponent is a fault, since Python's result would be no integer."""
        kind = uint64 if base.type == uint64 else INT
        result, square, rest = Var("power", kind), Var("square", kind), Var("rest", INT)
        label = object()
        for variable, first in ((result, 1), (square, base), (rest, exponent)):
            self.body.append(Assign(variable, self.cast(first, variable.type)))
        text = f"{self.where}: an integer cannot have a negative power: make it a float"
        fault = Report((), True, as_template(text), is_fault=True)
        self.body.append(If(self.less(rest, 0), (fault,)))
        with self.nested() as body:
            body.append(If(self.truth(rest), (), (Exit(label),)))
            factor = self.select(self.truth(self.binary("and", rest, 1)), square, 1)
            body.append(Assign(result, self.mul(result, factor)))
            body.append(Assign(square, self.mul(square, square)))
            body.append(Assign(rest, self.binary("shr", rest, 1)))
        self.body.append(Block(label, (Loop(tuple(body), where=self.where),)))
        return result

    def _multiplied(self, base: Any, exponent: int) -> Any:
        """A positive whole power."""
        result = None
        for place in range(exponent.bit_length()):  # square and multiply
            if place:
                base = self.reusable(self.mul(base, base))
            if (exponent >> place) & 1:
                result = base if result is None else self.mul(result, base)
        return result

    def negated(self, value: Any) -> Any:
        value = self.number(value)
        if value.type.is_complex:
            return self.joined(*map(self.negated, self.parts(value)))
        fits_int = value.type.is_integer and value.type != uint64
        return Op("neg", (value,), INT if fits_int else value.type)

    def magnitude(self, value: Any) -> Any:
        value = self.number(value)
        if value.type.kind == "u":
            return value
        if not value.type.is_complex:
            return Op("abs", (value,), INT if value.type.is_integer else value.type)
        real, imag = self.parts(value)
        if value.type.part == FLOAT:
            return Op("hypot", (real, imag), FLOAT)
        # The 32-bit type is there for speed, so it does without hypot's guard against overflow.
        power = self.add(self.mul(real, real), self.mul(imag, imag))
        return Op("sqrt", (power,), value.type.part)

    def truth(self, value: Any) -> Any:
        """The bit that says whether a number is not zero."""
        value = self.number(value)
        return value if value.type == bit else self.binary("ne", value, 0)

    def select(self, test: Any, yes: Any, no: Any) -> Op:
        """One of two numbers, both of which are computed."""
        yes, no = self.common(yes, no)
        return Op("select", (test, yes, no), yes.type if yes.type == no.type else INT)

    def row(self, items: list[Any], kind: Scalar | None = None) -> Var:
        """A new array of those numbers. Without a `kind`, its items have their common type."""
        types = {item.type for item in self.common(*items)}
        if kind is None:
            kind = types.pop() if len(types) == 1 else INT
        row = Var("row", array_of(kind, len(items)))
        for at, item in enumerate(items):
            self.body.append(Assign(Index(row, integer(at), kind), self.convert(item, kind)))
        return row

    def item(self, owner: Any, at: Any, count: int | None = None) -> Index | View:
        """The item of an array at an index or, given a `count`, the slice that starts there."""
        if not isinstance(owner.type, Array):
            self.fail(f"{owner.type} has no items")
        last = owner.type.length - (count or 1)
        if is_constant(at):
            at = self.whole(at, "an index").value
            if at < 0:
                at += owner.type.length
            if not 0 <= at <= last:
                self.fail(f"the index is outside {owner.type}")
        at = self.whole(at, "an index")
        if isinstance(owner, View):
            # Only the whole array's bounds are checked while running. An index that is outside
            # the slice therefore becomes -1, which is outside the array too.
            is_inside = self.binary("and", self.binary("le", 0, at), self.binary("le", at, last))
            at = self.select(is_inside, self.add(owner.at, at), -1)
            owner = owner.array
        if count is None:
            return Index(owner, at, owner.type.item, self.where)
        return View(owner, self.reusable(at), Array(owner.type.item, count), self.where)
