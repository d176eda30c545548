"""Native code by llvmlite, cached on disk, and the machine that runs it."""

import contextlib
import ctypes
import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from widelane.errors import InputError
from widelane.files import replacing
from widelane.stream.backends.layout import (
    ARRAY_ALIGNMENT,
    ENDED,
    INTERRUPT_FLAG,
    REPORT_NUMBER,
    REPORTED,
    SLOT_BYTES,
    Module,
)
from widelane.stream.backends.runner import Progress, deliver
from widelane.stream.compiler import ir
from widelane.stream.language.types import Array, ProgramError

# A program's function takes its scalars, arrays, input and output, and returns a status.
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4)
_OPTIMISATION_LEVEL = 3
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _processor() -> tuple[str, str]:
    """This computer's processor and its features, as LLVM names them."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target() -> Any:
    name, features = _processor()
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=name,
        features=features,
        opt=_OPTIMISATION_LEVEL,
        reloc="pic",
        codemodel="small",
        jit=True,
    )


def _compile(text: str) -> bytes:
    """The object code for LLVM text."""
    target, module = _target(), llvm.parse_assembly(text, llvm.create_context())
    module.triple = target.triple
    module.data_layout = str(target.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(_OPTIMISATION_LEVEL)
    options.loop_vectorization = options.slp_vectorization = True
    builder = llvm.create_pass_builder(target, options)
    builder.getModulePassManager().run(module, builder)
    return target.emit_object(module)


def _cache_file(text: str) -> Path:
    """The key is the text itself, with the version of LLVM and the processor that it is for.

    Any change in a program, in its constants or in the passes that matters thus gives another key,
    and where the program's file lies makes no difference.
    """
    key = hashlib.sha256(f"{llvm.llvm_version_info}{_processor()}{text}".encode()).hexdigest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return folder / "widelane" / f"{key}.o"


def _object_code(text: str) -> bytes:
    """From the cache if it is there, and else compiled and put there."""
    path = _cache_file(text)
    # A file starts with its checksum, so that a damaged one is made again and never run.
    with contextlib.suppress(OSError):
        data = path.read_bytes()
        checksum, code = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    code = _compile(text)
    with contextlib.suppress(OSError, InputError):  # without a cache it is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return code


class Code:
    """A module's native code, loaded. It has no state, so any number of machines can run it."""

    def __init__(self, module: Module) -> None:
        self.module = module
        code = _object_code(module.text)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.function = _FUNCTION(self._engine.get_function_address(module.output.writer))


class Machine:
    """A Runner of native code. It owns the memory in which that code keeps its state."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._module = module = code.module
        self._slots = np.zeros(module.layout.scalar_bytes // SLOT_BYTES, np.int64)
        memory = np.zeros(module.layout.array_bytes + ARRAY_ALIGNMENT, np.uint8)
        self._arrays = memory[-memory.ctypes.data % ARRAY_ALIGNMENT :]
        self._addresses = self._slots.ctypes.data, self._arrays.ctypes.data
        for kernel in module.kernels:
            self._slots[self._slot_of(kernel)] = kernel.address
        self._input_read = self._slot_of((module.input, "read"))
        self._input_origin = self._slot_of((module.input, "origin"))
        self._input_write = self._slot_of((module.input, "write"))
        self._output_write = self._slot_of((module.output, "write"))
        self._output_want = self._slot_of((module.output, "want"))
        self._reported: dict[int, list[np.ndarray]] = {}  # each report's values, by its number
        self.done = False
        self.fault: ProgramError | None = None

    def set(self, parameter: ir.Parameter, value: Any) -> None:
        if parameter in self._module.layout.offsets:
            self._view(parameter)[()] = value

    def interrupt(self) -> None:
        self._slots[self._slot_of(INTERRUPT_FLAG)] = 1

    def run(self, items: np.ndarray, most: int) -> Progress:
        module, slots = self._module, self._slots
        output = np.empty(most + module.output.most_emitted, module.output.item.dtype)
        slots[self._input_origin] += slots[self._input_read]
        slots[self._input_read] = 0
        slots[self._input_write] = len(items)
        slots[self._output_write] = 0
        slots[self._output_want] = most
        pointers = *self._addresses, items.ctypes.data, output.ctypes.data
        controls: list[Any] = []
        while (status := self._code.function(*pointers)) == REPORTED:
            report = module.reports[number := int(slots[self._slot_of(REPORT_NUMBER)])]
            if (values := self._reported.get(number)) is None:
                values = self._reported[number] = [self._view(each) for each in report.values]
            try:
                deliver(report, values, int(slots[self._output_write]), controls)
            except ProgramError as error:
                self.fault = error
                break
        if status < 0:
            fault, where = module.faults[-status - 1]
            self.fault = fault.at(where)
        self.done = status >= ENDED
        return Progress(output[: slots[self._output_write]], controls, int(slots[self._input_read]))

    def _slot_of(self, key: Any) -> int:
        return self._module.layout.offsets[key] // SLOT_BYTES

    def _view(self, variable: ir.Var) -> np.ndarray:
        """Its memory, which for a number has no axes."""
        kind, start = variable.type, self._module.layout.offsets[variable]
        if isinstance(kind, Array):
            return self._arrays[start : start + kind.size].view(kind.item.dtype)
        return self._slots.view(np.uint8)[start : start + kind.size].view(kind.dtype).reshape(())
