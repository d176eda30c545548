"""LLVM text for values: where variables live, and how they are computed."""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widelane.stream.compiler import ir
from widelane.stream.compiler.arithmetic import LIBRARY
from widelane.stream.language.types import Array, Scalar, uint64

_INTEGER = {"add": "add", "sub": "sub", "mul": "mul", "and": "and", "or": "or", "xor": "xor"}
_COMPARISONS = {
    "lt": ("slt", "ult", "olt"),
    "le": ("sle", "ule", "ole"),
    "eq": ("eq", "eq", "oeq"),
    "ne": ("ne", "ne", "une"),
}
_INTRINSICS = {"sqrt": "sqrt", "floor": "floor", "round": "roundeven", "abs": "fabs"}
_REALS = {"float": "f32", "double": "f64"}  # LLVM's types, and how its intrinsics name them
DECLARATIONS = [
    *(
        f"declare {own} @llvm.{name}.{suffix}({own})"
        for name in _INTRINSICS.values()
        for own, suffix in _REALS.items()
    ),
    *(
        f"declare i64 @llvm.{name}.sat.i64.{suffix}({own})"
        for name in ("fptosi", "fptoui")
        for own, suffix in _REALS.items()
    ),
    *(
        f"declare double @{name}({', '.join(['double'] * n)}) nobuiltin"
        for name, n in LIBRARY.items()
    ),
    "declare i64 @llvm.smin.i64(i64, i64)",
    "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)",
]


@dataclass
class Layout:
    """Offsets in a machine's two memories. Scalars are apart so that no array can alias them."""

    scalar_bytes: int = 0
    array_bytes: int = 0
    offsets: dict[Any, int] = field(default_factory=dict)
    constants: dict[bytes, str] = field(default_factory=dict)
    faults: list[tuple[str, str]] = field(default_factory=list)

    def scalar(self, key: Any) -> int:
        if key not in self.offsets:
            self.offsets[key] = self.scalar_bytes
            self.scalar_bytes += max(key.type.size, 8) if isinstance(key, ir.Var) else 8
        return self.offsets[key]

    def array(self, key: Any, size: int) -> int:
        if key not in self.offsets:
            self.offsets[key] = self.array_bytes
            self.array_bytes += size + -size % 64
        return self.offsets[key]


def stored_as(kind: Scalar) -> str:
    if kind.is_integer:
        return f"i{8 * kind.size}"
    return "float" if kind.part.bits == 32 else "double"


def _held_as(kind: Scalar) -> str:
    return "i64" if kind.is_integer else stored_as(kind)


def _real(value: Any) -> str:
    return f"0x{struct.unpack('Q', struct.pack('d', float(value)))[0]:016X}"


class Values:
    """Writes one function. An integer is an i64, and a complex value a pair of floats."""

    def __init__(self, layout: Layout, brief: set[ir.Var]) -> None:
        self.layout, self._brief = layout, brief
        self.lines: list[str] = []
        self.allocations: dict[Any, str] = {}
        self._count = 0

    def name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> str:
        self.lines.append(f"{(result := self.name())} = {instruction}")
        return result

    def label(self) -> str:
        return self.name("L")

    def enter(self, label: str) -> None:
        """Falls into that block."""
        self.lines += [f"br label %{label}", f"{label}:"]

    def leave(self, terminator: str) -> None:
        """Whatever follows is unreachable until a block is entered."""
        self.lines += [terminator, f"{self.label()}:"]

    def jump_if(self, test: str, label: str) -> None:
        after = self.label()
        self.lines += [f"br i1 {test}, label %{label}, label %{after}", f"{after}:"]

    def fault_if(self, test: str, where: str, kind: str) -> None:
        """The status is minus one more than the fault's number."""
        self.layout.faults.append((where, kind))
        bad, good = self.label(), self.label()
        self.lines += [f"br i1 {test}, label %{bad}, label %{good}", f"{bad}:"]
        self._keep_fault(-len(self.layout.faults))
        self.lines += [f"ret i64 -{len(self.layout.faults)}", f"{good}:"]

    def _keep_fault(self, status: int) -> None:
        """Whatever the function must do before it returns with a fault."""
        raise NotImplementedError

    def offset(self, base: str, items: Any, size: int = 1) -> str:
        return self.do(f"getelementptr inbounds [{size} x i8], ptr {base}, i64 {items}")

    def slot(self, key: Any) -> str:
        return self.offset("%scalars", self.layout.scalar(key))

    def local(self, key: Any) -> str:
        return self.allocations.setdefault(key, self.name("%a"))

    def get(self, pointer: str) -> str:
        return self.do(f"load i64, ptr {pointer}")

    def put(self, pointer: str, value: Any) -> None:
        self.lines.append(f"store i64 {value}, ptr {pointer}")

    def least(self, a: Any, b: Any) -> str:
        return self.do(f"call i64 @llvm.smin.i64(i64 {a}, i64 {b})")

    def move(self, target: str, source: str, size: Any) -> None:
        self.lines.append(
            f"call void @llvm.memmove.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 0)"
        )

    def address(self, node: Any) -> str:
        if isinstance(node, ir.Const):
            constants, data = self.layout.constants, np.ascontiguousarray(node.value).tobytes()
            return constants.setdefault(data, f"@constant{len(constants)}")
        if isinstance(node, ir.Var):
            if isinstance(node.type, Array):
                return self.offset("%arrays", self.layout.array(node, node.type.size))
            return self.local(node) if node in self._brief else self.slot(node)
        at, whole = self.value(node.at), node.array.type
        last = whole.length - ir.length_of(node)
        table = getattr(getattr(node.at, "array", None), "value", None)  # of constant indices
        if table is None or not 0 <= table.min() <= table.max() <= last:
            self.fault_if(self.do(f"icmp ugt i64 {at}, {last}"), node.where, "index")
        return self.offset(self.address(node.array), at, whole.item.size)

    def widened(self, value: str, kind: Scalar, source: str) -> str:
        return (
            value
            if source in ("i64", *_REALS)
            else self.do(f"{'s' if kind.kind == 'i' else 'z'}ext {source} {value} to i64")
        )

    def narrowed(self, value: str, target: str) -> str:
        return value if target in ("i64", *_REALS) else self.do(f"trunc i64 {value} to {target}")

    def load(self, pointer: str, kind: Scalar) -> Any:
        if kind.kind == "c":
            imaginary = self.offset(pointer, kind.part.size)
            return self.load(pointer, kind.part), self.load(imaginary, kind.part)
        return self.widened(
            self.do(f"load {stored_as(kind)}, ptr {pointer}"), kind, stored_as(kind)
        )

    def store(self, pointer: str, value: Any, kind: Scalar) -> None:
        if kind.kind == "c":
            self.store(pointer, value[0], kind.part)
            self.store(self.offset(pointer, kind.part.size), value[1], kind.part)
        else:
            own = stored_as(kind)
            self.lines.append(f"store {own} {self.narrowed(value, own)}, ptr {pointer}")

    def value(self, node: Any) -> Any:
        if isinstance(node, ir.Const):
            if node.type.kind == "c":
                return _real(node.value.real), _real(node.value.imag)
            return str(node.value) if node.type.is_integer else _real(node.value)
        if not isinstance(node, ir.Op):
            return self.load(self.address(node), node.type)
        args, name = [self.value(arg) for arg in node.args], node.name
        if name in ("real", "imag", "complex"):
            return tuple(args) if name == "complex" else args[0][name == "imag"]
        source = node.args[-1].type
        is_integer, own = source.is_integer, _held_as(source)
        if name == "cast":
            return self._cast(args[0], source, node.type)
        if name == "select":
            return self._select(self.do(f"icmp ne i64 {args[0]}, 0"), args[1], args[2], own)
        if name in _COMPARISONS:
            signed, unsigned, real = _COMPARISONS[name]
            test = (
                f"icmp {unsigned if source == uint64 else signed}" if is_integer else f"fcmp {real}"
            )
            return self.do(f"zext i1 {self.do(f'{test} {own} {args[0]}, {args[1]}')} to i64")
        return self._integer(node, *args) if is_integer else self._float(name, args, own)

    def _select(self, test: str, yes: Any, no: Any, own: str = "i64") -> Any:
        if isinstance(yes, tuple):
            return tuple(self._select(test, *pair, own) for pair in zip(yes, no))
        return self.do(f"select i1 {test}, {own} {yes}, {own} {no}")

    def _cast(self, value: str, source: Scalar, kind: Scalar) -> str:
        old, new = _held_as(source), _held_as(kind)
        if not kind.is_integer:
            if source.is_integer:
                change = "uitofp" if source == uint64 else "sitofp"
            else:
                change = "fpext" if new == "double" else "fptrunc"
            return self.do(f"{change} {old} {value} to {new}")
        if not source.is_integer:
            real, argument = value, f"{_REALS[old]}({old} {value})"
            value = self.do(f"call i64 @llvm.fptosi.sat.i64.{argument}")
            if kind == uint64:
                unsigned = self.do(f"call i64 @llvm.fptoui.sat.i64.{argument}")
                value = self._select(self.do(f"fcmp olt {old} {real}, 0.0"), value, unsigned)
        return self.widened(self.narrowed(value, f"i{kind.bits}"), kind, f"i{kind.bits}")

    def _integer(self, node: ir.Op, a: str, b: str = "") -> str:
        name = node.name
        if name in _INTEGER:
            return self.do(f"{name} i64 {a}, {b}")
        is_unsigned = node.type == uint64
        if name in ("shl", "shr"):
            shift = "shl" if name == "shl" else "lshr" if is_unsigned else "ashr"
            return self.do(f"{shift} i64 {a}, {self.do(f'and i64 {b}, 63')}")
        if is_unsigned and name in ("floordiv", "mod"):
            self.fault_if(self.do(f"icmp eq i64 {b}, 0"), node.where, "zero")
            return self.do(f"{'urem' if name == 'mod' else 'udiv'} i64 {a}, {b}")
        negated = self.do(f"sub i64 0, {a}")
        if name in ("neg", "abs"):
            return (
                negated
                if name == "neg"
                else self._select(self.do(f"icmp slt i64 {a}, 0"), negated, a)
            )
        if b.isdigit() and int(b).bit_count() == 1:
            places = int(b).bit_length() - 1
            return self.do(
                f"and i64 {a}, {int(b) - 1}" if name == "mod" else f"ashr i64 {a}, {places}"
            )
        self.fault_if(self.do(f"icmp eq i64 {b}, 0"), node.where, "zero")
        is_minus_one = self.do(f"icmp eq i64 {b}, -1")  # by which the least integer would trap
        a, b = self._select(is_minus_one, negated, a), self._select(is_minus_one, "1", b)
        rest = self.do(f"srem i64 {a}, {b}")
        signs_differ = self.do(f"icmp slt i64 {self.do(f'xor i64 {rest}, {b}')}, 0")
        rounds_down = self.do(f"and i1 {signs_differ}, {self.do(f'icmp ne i64 {rest}, 0')}")
        if name == "mod":
            return self.do(f"add i64 {rest}, {self._select(rounds_down, b, '0')}")
        return self.do(
            f"sub i64 {self.do(f'sdiv i64 {a}, {b}')}, {self._select(rounds_down, '1', '0')}"
        )

    def _float(self, name: str, args: list[str], own: str) -> str:
        if name in _INTRINSICS:
            return self.do(f"call {own} @llvm.{_INTRINSICS[name]}.{_REALS[own]}({own} {args[0]})")
        if name not in LIBRARY:
            return self.do(f"f{name} {own} {', '.join(args)}")
        if own == "float":
            doubles = [self.do(f"fpext float {arg} to double") for arg in args]
            return self.do(f"fptrunc double {self._float(name, doubles, 'double')} to float")
        return self.do(f"call double @{name}({', '.join(f'double {arg}' for arg in args)})")
