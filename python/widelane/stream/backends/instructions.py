"""Writes the lines of one LLVM function. An operand is LLVM's name for a value, or a number."""

from typing import Any

DECLARATIONS = [
    "declare i64 @llvm.smin.i64(i64, i64)",
    "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)",
]


class Instructions:
    """Unless they say otherwise, the methods work on 64-bit integers and return a result's name.

    Attributes:
        lines: The function's text so far.
        locals: For each key, the name of its room on the stack.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.locals: dict[Any, str] = {}
        self._names_made = 0

    def _new_name(self, prefix: str) -> str:
        self._names_made += 1
        return f"{prefix}{self._names_made}"

    def compute(self, instruction: str) -> str:
        """Write any instruction that has a result."""
        result = self._new_name("%v")
        self.lines.append(f"{result} = {instruction}")
        return result

    def binary(self, opcode: str, a: Any, b: Any) -> str:
        return self.compute(f"{opcode} i64 {a}, {b}")

    def add(self, a: Any, b: Any) -> str:
        return self.binary("add", a, b)

    def sub(self, a: Any, b: Any) -> str:
        return self.binary("sub", a, b)

    def mul(self, a: Any, b: Any) -> str:
        return self.binary("mul", a, b)

    def least(self, a: Any, b: Any) -> str:
        return self.compute(f"call i64 @llvm.smin.i64(i64 {a}, i64 {b})")

    def compare(self, condition: str, a: Any, b: Any) -> str:
        """A test, by one of LLVM's conditions, such as "eq" or "slt" (signed less than)."""
        return self.binary(f"icmp {condition}", a, b)

    def select(self, test: str, yes: Any, no: Any, llvm_type: str = "i64") -> str:
        return self.compute(f"select i1 {test}, {llvm_type} {yes}, {llvm_type} {no}")

    def new_label(self) -> str:
        return self._new_name("L")

    def enter(self, label: str) -> None:
        """Start the block with that label, and fall into it."""
        self.lines += [f"br label %{label}", f"{label}:"]

    def enter_new(self) -> str:
        """Start a block that later code can jump back to, and return its label."""
        label = self.new_label()
        self.enter(label)
        return label

    def leave(self, terminator: str) -> None:
        """End the block. Whatever follows is unreachable until a block is entered."""
        self.lines += [terminator, f"{self.new_label()}:"]

    def jump(self, label: str) -> None:
        self.leave(f"br label %{label}")

    def jump_if(self, test: str, label: str) -> None:
        after = self.new_label()
        self.lines += [f"br i1 {test}, label %{label}, label %{after}", f"{after}:"]

    def local(self, key: Any) -> str:
        """A pointer to room on the stack, which is lost when the function stops."""
        if key not in self.locals:
            self.locals[key] = self._new_name("%a")
        return self.locals[key]

    def offset(self, pointer: str, items: Any, item_bytes: int = 1) -> str:
        """A pointer to that many items further on."""
        return self.compute(
            f"getelementptr inbounds [{item_bytes} x i8], ptr {pointer}, i64 {items}"
        )

    def get(self, pointer: str) -> str:
        return self.compute(f"load i64, ptr {pointer}")

    def put(self, pointer: str, value: Any) -> None:
        self.lines.append(f"store i64 {value}, ptr {pointer}")

    def move(self, target: str, source: str, size: Any) -> None:
        """Copy `size` bytes. The two may overlap."""
        self.lines.append(
            f"call void @llvm.memmove.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 0)"
        )
