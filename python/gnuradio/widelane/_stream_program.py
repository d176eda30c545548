"""Stream Program."""

import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gnuradio.widelane._block import Block
from gnuradio.widelane._messages import uniform_to_pmt

from widelane import InputError
from widelane.dsp._rows import Rows

if TYPE_CHECKING:
    from widelane.stream import Stage

_SIZES = {"byte": 1, "short": 2, "int": 4, "long": 8}
_MOST_ITEMS = 1 << 20  # of output at a time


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

    def _begin(self) -> None:
        self.program.reset()

    def _take_tag(self, index: int, tag: Any) -> None:
        """A program has no fixed rate by which to place a tag, so none is passed on."""

    def _consume(self, rows: Rows) -> None:
        items = rows[0]
        while True:
            result = self.program.process(items, limit=_MOST_ITEMS)
            items = items[result.consumed :]
            if self._outlet:
                self._emit(result.output[None])
            for value in result.controls:
                self._publish("control", value, uniform_to_pmt)
            self._is_done = result.done
            # A program that emits without end must not outlast its flowgraph.
            is_unwanted = self._outlet and not self._outlet.is_open and not result.consumed
            if result.done or not result.is_limited or is_unwanted:
                return
