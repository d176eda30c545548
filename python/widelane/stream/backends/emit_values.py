"""LLVM text for values: where variables live, and how expressions are computed."""

import struct
from typing import Any, NamedTuple

import numpy as np

from widelane.stream.backends.instructions import Instructions
from widelane.stream.backends.layout import Module
from widelane.stream.backends.runner import Fault
from widelane.stream.compiler import ir
from widelane.stream.language.arithmetic import LIBRARY
from widelane.stream.language.types import Array, Scalar, uint64


class _Conditions(NamedTuple):
    """LLVM's names for one comparison. Among reals, only "ne" holds for a NaN."""

    signed: str
    unsigned: str
    real: str


_COMPARISONS = {
    "lt": _Conditions("slt", "ult", "olt"),
    "le": _Conditions("sle", "ule", "ole"),
    "eq": _Conditions("eq", "eq", "oeq"),
    "ne": _Conditions("ne", "ne", "une"),
}
_SAME_IN_LLVM = ("add", "sub", "mul", "and", "or", "xor")  # for integers
_INTRINSICS = {"sqrt": "sqrt", "floor": "floor", "round": "roundeven", "abs": "fabs"}
_REALS = {"float": "f32", "double": "f64"}  # LLVM's types, and how its intrinsics name them


def math_declarations() -> list[str]:
    """The declarations of the functions that expressions may call."""
    lines = []
    for name in _INTRINSICS.values():
        lines += [f"declare {real} @llvm.{name}.{tag}({real})" for real, tag in _REALS.items()]
    for name in ("fptosi", "fptoui"):
        lines += [f"declare i64 @llvm.{name}.sat.i64.{tag}({real})" for real, tag in _REALS.items()]
    # "nobuiltin" keeps LLVM from putting something that rounds differently in their place.
    for name, count in LIBRARY.items():
        lines.append(f"declare double @{name}({', '.join(['double'] * count)}) nobuiltin")
    return lines


def stored_as(kind: Scalar) -> str:
    """The LLVM type of a number in memory, or of each part of a complex one."""
    if kind.is_integer:
        return f"i{8 * kind.size}"
    return "float" if kind.part.bits == 32 else "double"


def _computed_as(kind: Scalar) -> str:
    return "i64" if kind.is_integer else stored_as(kind)


def _is_narrow_integer(llvm_type: str) -> bool:
    return llvm_type != "i64" and llvm_type not in _REALS


def _real_literal(value: Any) -> str:
    """LLVM takes a real of either width exactly, as the bits of a double."""
    (bits,) = struct.unpack("Q", struct.pack("d", float(value)))
    return f"0x{bits:016X}"


def _is_surely_within(index: Any, last: int) -> bool:
    """Whether an index comes from a constant table whose every entry is from 0 to `last`."""
    if not (isinstance(index, ir.Index) and isinstance(index.array, ir.Const)):
        return False
    table = index.array.value
    return bool(table.min() >= 0 and table.max() <= last)


class Values(Instructions):
    """Writes expressions. An integer is computed as an i64, and a complex value as a pair of reals.

    Args:
        module: The program that the function is part of.
        on_stack: The scalars that need not outlast a stop of their function.
    """

    def __init__(self, module: Module, on_stack: set[ir.Var]) -> None:
        super().__init__()
        self.module = module
        self.on_stack = on_stack

    def before_fault(self, status: int) -> None:
        """Write whatever the function must do before it returns with a fault."""
        raise NotImplementedError

    def fault_if(self, test: str, fault: Fault, where: str) -> None:
        self.module.faults.append((fault, where))
        status = -len(self.module.faults)
        bad, good = self.new_label(), self.new_label()
        self.lines += [f"br i1 {test}, label %{bad}, label %{good}", f"{bad}:"]
        self.before_fault(status)
        self.lines += [f"ret i64 {status}", f"{good}:"]

    def slot(self, key: Any) -> str:
        """A pointer to a scalar that outlasts a stop of the function."""
        return self.offset("%scalars", self.module.layout.scalar(key))

    def address(self, node: Any) -> str:
        """A pointer to a constant array, a variable, an item or a slice. Indices are checked."""
        if isinstance(node, ir.Const):
            constants, data = self.module.constants, np.ascontiguousarray(node.value).tobytes()
            return constants.setdefault(data, f"@constant{len(constants)}")
        if isinstance(node, ir.Var):
            if isinstance(node.type, Array):
                return self.offset("%arrays", self.module.layout.array(node, node.type.size))
            return self.local(node) if node in self.on_stack else self.slot(node)
        at, whole = self.value(node.at), node.array.type
        last = whole.length - ir.length_of(node)
        if not _is_surely_within(node.at, last):
            # Compared as unsigned, a negative index is too large as well.
            self.fault_if(self.compare("ugt", at, last), Fault.INDEX, node.where)
        return self.offset(self.address(node.array), at, whole.item.size)

    def widened(self, value: str, kind: Scalar, llvm_type: str) -> str:
        """A value of that LLVM type as it is computed with."""
        if not _is_narrow_integer(llvm_type):
            return value
        extend = "sext" if kind.kind == "i" else "zext"
        return self.compute(f"{extend} {llvm_type} {value} to i64")

    def narrowed(self, value: str, llvm_type: str) -> str:
        """A computed value as that LLVM type."""
        if not _is_narrow_integer(llvm_type):
            return value
        return self.compute(f"trunc i64 {value} to {llvm_type}")

    def load(self, pointer: str, kind: Scalar) -> Any:
        if kind.is_complex:
            imaginary = self.offset(pointer, kind.part.size)
            return self.load(pointer, kind.part), self.load(imaginary, kind.part)
        llvm_type = stored_as(kind)
        return self.widened(self.compute(f"load {llvm_type}, ptr {pointer}"), kind, llvm_type)

    def store(self, pointer: str, value: Any, kind: Scalar) -> None:
        if kind.is_complex:
            real, imag = value
            self.store(pointer, real, kind.part)
            self.store(self.offset(pointer, kind.part.size), imag, kind.part)
        else:
            llvm_type = stored_as(kind)
            self.lines.append(f"store {llvm_type} {self.narrowed(value, llvm_type)}, ptr {pointer}")

    def value(self, node: Any) -> Any:
        """The operand for an expression that is a number, or two operands if it is complex."""
        if isinstance(node, ir.Op):
            return self._operation(node, [self.value(arg) for arg in node.args])
        if not isinstance(node, ir.Const):
            return self.load(self.address(node), node.type)
        if node.type.is_complex:
            return _real_literal(node.value.real), _real_literal(node.value.imag)
        return str(node.value) if node.type.is_integer else _real_literal(node.value)

    def _operation(self, node: ir.Op, args: list[Any]) -> Any:
        operand_type = node.args[-1].type
        match node.name:
            case "complex":
                return tuple(args)
            case "real" | "imag":
                real, imag = args[0]
                return real if node.name == "real" else imag
            case "cast":
                return self.cast(args[0], operand_type, node.type)
            case "select":
                return self._choose(*args, kind=operand_type)
            case name if name in _COMPARISONS:
                return self._comparison(_COMPARISONS[name], *args, kind=operand_type)
        if operand_type.is_integer:
            return self._integer(node, *args)
        return self._real(node.name, args, _computed_as(operand_type))

    def _choose(self, condition: str, yes: Any, no: Any, *, kind: Scalar) -> Any:
        test, llvm_type = self.compare("ne", condition, 0), _computed_as(kind)
        if kind.is_complex:
            return tuple(self.select(test, a, b, llvm_type) for a, b in zip(yes, no))
        return self.select(test, yes, no, llvm_type)

    def _comparison(self, conditions: _Conditions, a: str, b: str, *, kind: Scalar) -> str:
        if kind.is_integer:
            test = self.compare(conditions.unsigned if kind == uint64 else conditions.signed, a, b)
        else:
            test = self.compute(f"fcmp {conditions.real} {_computed_as(kind)} {a}, {b}")
        return self.compute(f"zext i1 {test} to i64")

    def cast(self, value: str, source: Scalar, kind: Scalar) -> str:
        """Convert between integers and reals as Scalar.__call__() does."""
        old, new = _computed_as(source), _computed_as(kind)
        if kind.is_integer:
            if not source.is_integer:
                value = self._toward_zero(value, old, is_unsigned=kind == uint64)
            return self.widened(self.narrowed(value, f"i{kind.bits}"), kind, f"i{kind.bits}")
        if source.is_integer:
            change = "uitofp" if source == uint64 else "sitofp"
        else:
            change = "fpext" if new == "double" else "fptrunc"
        return self.compute(f"{change} {old} {value} to {new}")

    def _toward_zero(self, real: str, llvm_type: str, *, is_unsigned: bool) -> str:
        """A real as a saturated integer. For a uint64, a negative one stays so, and then wraps."""
        argument = f"{_REALS[llvm_type]}({llvm_type} {real})"
        signed = self.compute(f"call i64 @llvm.fptosi.sat.i64.{argument}")
        if not is_unsigned:
            return signed
        unsigned = self.compute(f"call i64 @llvm.fptoui.sat.i64.{argument}")
        is_negative = self.compute(f"fcmp olt {llvm_type} {real}, 0.0")
        return self.select(is_negative, signed, unsigned)

    def _integer(self, node: ir.Op, a: str, b: str = "") -> str:
        is_unsigned = node.type == uint64
        match node.name:
            case name if name in _SAME_IN_LLVM:
                return self.binary(name, a, b)
            case "shl":
                return self._shift("shl", a, b)
            case "shr":
                return self._shift("lshr" if is_unsigned else "ashr", a, b)
            case "neg":
                return self.sub(0, a)
            case "abs":
                negated = self.sub(0, a)
                return self.select(self.compare("slt", a, 0), negated, a)
        if is_unsigned:
            self.fault_if(self.compare("eq", b, 0), Fault.ZERO_DIVISOR, node.where)
            return self.binary("urem" if node.name == "mod" else "udiv", a, b)
        return self._signed_division(node, a, b)

    def _shift(self, opcode: str, value: str, places: str) -> str:
        """The language counts a shift modulo 64, where LLVM would leave a longer one undefined."""
        return self.binary(opcode, value, self.binary("and", places, 63))

    def _signed_division(self, node: ir.Op, a: str, b: str) -> str:
        """Python's // or %, which round down where LLVM's round toward zero."""
        wants_remainder = node.name == "mod"
        negated = self.sub(0, a)
        is_power_of_two = b.isdigit() and int(b).bit_count() == 1
        if is_power_of_two:
            if wants_remainder:
                return self.binary("and", a, int(b) - 1)
            return self.binary("ashr", a, int(b).bit_length() - 1)
        self.fault_if(self.compare("eq", b, 0), Fault.ZERO_DIVISOR, node.where)
        # The processor traps if it divides the least integer by -1, so a / -1 is done as -a / 1.
        is_minus_one = self.compare("eq", b, -1)
        a, b = self.select(is_minus_one, negated, a), self.select(is_minus_one, 1, b)
        rest = self.binary("srem", a, b)
        signs_differ = self.compare("slt", self.binary("xor", rest, b), 0)
        is_inexact = self.compare("ne", rest, 0)
        rounds_down = self.compute(f"and i1 {signs_differ}, {is_inexact}")
        if wants_remainder:
            return self.add(rest, self.select(rounds_down, b, 0))
        return self.sub(self.binary("sdiv", a, b), self.select(rounds_down, 1, 0))

    def _real(self, name: str, args: list[str], llvm_type: str) -> str:
        if name in _INTRINSICS:
            intrinsic = f"@llvm.{_INTRINSICS[name]}.{_REALS[llvm_type]}"
            return self.compute(f"call {llvm_type} {intrinsic}({llvm_type} {args[0]})")
        if name not in LIBRARY:  # fadd, fsub, fmul, fdiv or fneg
            return self.compute(f"f{name} {llvm_type} {', '.join(args)}")
        if llvm_type == "float":  # the library is called in 64 bits, as the interpreter calls it
            doubles = [self.compute(f"fpext float {arg} to double") for arg in args]
            return self.compute(f"fptrunc double {self._real(name, doubles, 'double')} to float")
        arguments = ", ".join(f"double {arg}" for arg in args)
        return self.compute(f"call double @{name}({arguments})")
