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
from widelane.stream.backends.emit import ENDED, REPORTED, Module
from widelane.stream.backends.interpreter import FAULTS, control_value
from widelane.stream.compiler import ir
from widelane.stream.language.types import Array, ProgramError

_STAGE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4)
_DIGEST = hashlib.sha256().digest_size


@cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target() -> Any:
    name, features = _processor()
    return llvm.Target.from_default_triple().create_target_machine(
        name, features, 3, "pic", "small", jit=True
    )


def _compiled(text: str) -> bytes:
    target, module = _target(), llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(3)
    options.loop_vectorization = options.slp_vectorization = True
    builder = llvm.create_pass_builder(target, options)
    builder.getModulePassManager().run(module, builder)
    return target.emit_object(module)


def _cached(text: str) -> bytes:
    """A file starts with its checksum, so a damaged one is made again and never run."""
    key = hashlib.sha256(f"{llvm.llvm_version_info}{_processor()}{text}".encode()).hexdigest()
    path = (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "widelane" / f"{key}.o"
    )
    with contextlib.suppress(OSError):
        data = path.read_bytes()
        if hashlib.sha256(data[_DIGEST:]).digest() == data[:_DIGEST]:
            return data[_DIGEST:]
    code = _compiled(text)
    with contextlib.suppress(OSError, InputError):  # without a cache it is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return code


class Code:
    def __init__(self, module: Module) -> None:
        self.module, code = module, _cached(module.text)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.function = _STAGE(self._engine.get_function_address("stage1"))


class Machine:
    """One run of compiled code, with the interpreter's interface."""

    def __init__(self, code: Code) -> None:
        self._code, layout = code, code.module.layout
        self._scalars = np.zeros(layout.scalar_bytes // 8, np.int64)
        memory = np.zeros(layout.array_bytes + 64, np.uint8)
        self._arrays = memory[-memory.ctypes.data % 64 :]
        self._addresses = self._scalars.ctypes.data, self._arrays.ctypes.data
        for kernel in code.module.kernels:
            self._scalars[layout.offsets[kernel] // 8] = kernel.address
        self.done = False
        self.fault: ProgramError | None = None

    def interrupt(self) -> None:
        """From any thread. The code looks at this slot in each loop that could be endless."""
        self._scalars[self._code.module.layout.offsets["interrupted"] // 8] = 1

    def run(self, items: np.ndarray, most: int) -> tuple[np.ndarray, list[Any], int]:
        module, scalars, controls = self._code.module, self._scalars, []
        sink = module.channels[1]
        output = np.empty(most + sink.most_emitted, sink.item.dtype)
        scalars[:6] = 0, len(items), 0, 0, 0, most  # read, write and want of the two ends
        arguments = *self._addresses, items.ctypes.data, output.ctypes.data
        while (status := self._code.function(*arguments)) == REPORTED:
            report = module.reports[scalars[module.layout.offsets["report"] // 8]]
            controls.append(control_value([self._read(v) for v in report.values], report.is_tuple))
        if status < 0:
            where, kind = module.layout.faults[-status - 1]
            self.fault = ProgramError(f"{where}: {FAULTS[kind]}")
        self.done = status >= ENDED
        return output[: scalars[4]], controls, int(scalars[0])

    def _read(self, variable: ir.Var) -> Any:
        kind, start = variable.type, self._code.module.layout.offsets[variable]
        if isinstance(kind, Array):
            return self._arrays[start : start + kind.size].view(kind.item.dtype)
        return self._scalars.view(np.uint8)[start : start + kind.size].view(kind.dtype)[0]
