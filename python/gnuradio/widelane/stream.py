"""Stream Program."""

import runpy
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gnuradio import blocks  # type: ignore[attr-defined]
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import uniform_to_pmt
from gnuradio.widelane.base.outlet import Outlet

from widelane import InputError
from widelane.dsp.rows import Rows

if TYPE_CHECKING:
    from widelane.stream import Program, Result, Stage

_SIZES = {"byte": 1, "short": 2, "int": 4, "long": 8}
_MOST_ITEMS = 1 << 20  # of output at a time
_FIRST_ITEMS = 1024  # of input at a time; it doubles while the calls are quick
_QUICK_S = 0.02
_PATIENCE_S = 1.0  # a call that outlasts its flowgraph by this long is in an endless loop


def _load(path: Path, name: str, arguments: Sequence[Any]) -> Any:
    try:
        names = runpy.run_path(str(path.absolute()), run_name=path.stem)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if name not in names:
        raise InputError(f"{path} does not define {name!r}")
    return names[name](*arguments) if callable(names[name]) else names[name]


def _port_type(dtype: np.dtype | None) -> str:
    """As Companion names it."""
    if dtype is None:
        return "none"
    sizes = {size: name for name, size in _SIZES.items()}
    return {"f": "float", "c": "complex"}.get(dtype.kind) or sizes[dtype.itemsize]


def _interrupt_if_stuck(program: "Program", is_idle: threading.Event) -> None:
    if not is_idle.wait(_PATIENCE_S):
        program.interrupt()


class stream_program(Block):
    """Runs a stage of widelane.stream, given itself or as a Python file and a `name` in it.

    A name that can be called is called with `arguments`. `input_type` and `output_type`, if given,
    must match the program's. Control values leave on `control`. The block ends with its program.
    """

    def __init__(
        self,
        program: "Stage | str | Path",
        *,
        name: str = "program",
        arguments: Sequence[Any] = (),
        input_type: str = "",
        output_type: str = "",
    ) -> None:
        from widelane.stream import Program  # LLVM takes a tenth of a second to load

        stage = (
            _load(Path(program), name, arguments) if isinstance(program, str | Path) else program
        )
        self.program = Program(stage)
        taken, emitted = self.program.input_dtype, self.program.output_dtype
        for side, given, dtype in (("input", input_type, taken), ("output", output_type, emitted)):
            if given not in ("", _port_type(dtype)):
                raise InputError(f"the program's {side} type is {_port_type(dtype)}, not {given}")
        if taken is None:
            raise InputError("a Stream Program needs an input: let it take from a Null Source")
        super().__init__(
            "Stream Program",
            inputs=[taken],
            outputs=[] if emitted is None else [emitted],
            message_outputs=["control"],
        )
        if self._outlet is None:  # only another thread can notice that the flowgraph has stopped
            self._outlet = Outlet("Stream Program watch", np.dtype(np.uint8), 1)
            self.connect(self._outlet, blocks.null_sink(1))
        self._most_taken = _FIRST_ITEMS
        self._is_idle = threading.Event()
        self._is_idle.set()
        self._outlet.on_stop = partial(_interrupt_if_stuck, self.program, self._is_idle)

    def _begin(self) -> None:
        self.program.reset()

    def _take_tag(self, index: int, tag: Any) -> None:
        """A program has no fixed rate by which to place a tag, so none is passed on."""

    def _consume(self, rows: Rows) -> None:
        assert self._outlet is not None
        items = rows[0]
        while True:
            result = self._run(items[: self._most_taken])
            items = items[result.consumed :]
            self._send(result)
            self._is_done = result.done
            wants_more = result.is_limited or len(items) > 0
            # A program that emits without end must not outlast its flowgraph.
            is_unwanted = not self._outlet.is_open and not result.consumed
            if result.done or not wants_more or is_unwanted:
                return

    def _run(self, items: np.ndarray) -> "Result":
        """Calls are kept short, so that a slow program is not taken for a stuck one."""
        from widelane.stream import ProgramError

        assert self._outlet is not None
        self._is_idle.clear()
        if not self._outlet.is_open:  # its thread has gone, so another must keep watch
            threading.Thread(target=self._outlet.on_stop, daemon=True).start()
        began_s = time.monotonic()
        try:
            result = self.program.process(items, limit=_MOST_ITEMS)
        except ProgramError as error:
            self._send(error.result)
            raise
        finally:
            self._is_idle.set()
        if len(items) == self._most_taken and time.monotonic() - began_s < _QUICK_S:
            self._most_taken *= 2
        return result

    def _send(self, result: "Result") -> None:
        self._emit(result.output[None])
        for value in result.controls:
            self._publish("control", value, uniform_to_pmt)
