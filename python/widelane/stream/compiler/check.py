"""The first pass: checks a program, and inlines all its stages and functions into one body."""

import ast
import builtins
import inspect
import textwrap
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from widelane.stream.compiler.expressions import Expressions, is_constant
from widelane.stream.compiler.external import call_kernel
from widelane.stream.compiler.ir import (
    Assign,
    Block,
    Const,
    Emit,
    Exit,
    If,
    Index,
    Loop,
    Pipe,
    Report,
    Take,
    Unit,
    Var,
    View,
    can_end,
    contains,
    integer,
)
from widelane.stream.language import parts
from widelane.stream.language.parts import (
    Definition,
    Kernel,
    Stage,
    Stream,
    annotations_of,
    place_of,
)
from widelane.stream.language.types import (
    INT,
    Array,
    ProgramError,
    Scalar,
    array_of,
    bit,
    type_from,
    uint64,
)

_DEEPEST = 32


@cache
def _source(function: Any) -> ast.FunctionDef:
    try:
        lines, first = inspect.getsourcelines(function)
        tree = ast.parse(textwrap.dedent("".join(lines))).body[0]
    except (OSError, SyntaxError):
        tree = None
    if not isinstance(tree, ast.FunctionDef):
        raise ProgramError(
            f"{place_of(function)}: a function must be a def in a file that can be read"
        )
    return ast.increment_lineno(tree, first - 1)


def _stored(tree: ast.AST) -> set[str]:
    """The names that are assigned to, whole or in part."""
    names = set()
    for item in ast.walk(tree):
        if isinstance(getattr(item, "ctx", None), ast.Store):
            while isinstance(item, ast.Subscript):
                item = item.value
            names.add(getattr(item, "id", ""))
    return names


@dataclass
class _Frame:
    """One call. `assigned` is what surely has a value here, or None if nothing gets here."""

    function: Any
    outer: dict[str, Any]
    result: Any
    names: dict[str, Any] = field(default_factory=dict)
    assigned: set[str] | None = field(default_factory=set)
    loops: list[tuple[object, object, list[set[str] | None]]] = field(default_factory=list)
    end: object = field(default_factory=object)


def _meet(*branches: set[str] | None) -> set[str] | None:
    reached = [branch for branch in branches if branch is not None]
    return set.intersection(*reached) if reached else None


def _variables(name: str, kind: Any) -> Any:
    if isinstance(kind, tuple):
        return tuple(_variables(name, part) for part in kind)
    return kind and Var(name, kind)


class _Checker(Expressions):
    def __init__(self) -> None:
        super().__init__()
        self._frames: list[_Frame] = []

    @property
    def _frame(self) -> _Frame:
        return self._frames[-1]

    def lookup(self, name: str) -> Any:
        frame = self._frame
        if name in frame.function.__code__.co_varnames + frame.function.__code__.co_cellvars:
            if name not in (frame.assigned or ()):
                self.fail(f"{name} may have no value here")
            return frame.names[name]
        return frame.outer[name] if name in frame.outer else self.fail(f"{name} is not defined")

    def constant(self, tree: ast.expr) -> tuple[bool, Any]:
        own = {
            n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        }
        values = {}
        for item in ast.walk(tree):
            if isinstance(item, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await | ast.Lambda):
                self.fail(f"`{ast.unparse(item)}` is not supported in a stream program")
            if isinstance(item, ast.Name) and item.id not in own:
                value = values[item.id] = self.lookup(item.id)
                if not is_constant(value) or isinstance(value, Stream | Kernel) or value is print:
                    return False, None
                if (
                    inspect.isfunction(value)
                    and value.__module__ == self._frame.function.__module__
                ):
                    return False, None  # it is inlined, so that its types have their effect
        if isinstance(tree, ast.Slice | ast.Starred) or isinstance(
            getattr(tree, "ctx", None), ast.Store
        ):
            return False, None
        code = compile(ast.Expression(tree), self._frame.function.__code__.co_filename, "eval")
        return True, self.python(eval, code, values)

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if isinstance(getattr(function, "__self__", None), Stream):
            self.python(inspect.signature(function).bind, *args, **kwargs)
            return self._stream_call(function.__self__, function.__name__, *args, *kwargs.values())
        if isinstance(function, Definition) or function in (parts.seq, parts.repeat, parts.map):
            return self.python(function, *args, **kwargs)
        if isinstance(function, Kernel) and not kwargs:
            return call_kernel(self, function, args)
        if inspect.isfunction(function) and "return" in function.__annotations__:
            return self._inline(function, args, kwargs, by_value=False)
        if is_constant([*args, *kwargs.values()]) and function is not print and callable(function):
            return self.python(function, *args, **kwargs)
        result = None if kwargs else self.built_in(function, args)
        if result is None:
            name = getattr(function, "__name__", "that")
            hint = (
                ": annotate its parameters and result"
                if inspect.isfunction(function)
                else " like this"
            )
            self.fail(f"{name} cannot be called in a stream program{hint}")
        return result

    def _stream_call(self, stream: Stream, name: str, argument: Any = None) -> Any:
        if name == "run":
            stage = self.python(parts.as_stage, argument)
            for verb, side in (("takes", "input"), ("emits", "output")):
                theirs, ours = getattr(stage.stream, side), getattr(stream, side)
                if theirs not in (None, ours):
                    self.fail(f"{stage.name} {verb} {theirs}, but this stream {verb} {ours}")
            result = self.stage(stage)
            if not stage.is_computer:
                self._frame.assigned = None
            return result
        item = stream.output if name == "emit" else stream.input
        if item is None:
            self.fail(
                f"this stream's type says that it {'emits' if name == 'emit' else 'takes'} None"
            )
        if name == "emit":
            value = self.node(argument)
            kind = Array(item, value.type.length) if isinstance(value.type, Array) else item
            self.body.append(Emit(self.convert(value, kind)))
            return None
        taken = stream.taken or item
        return self._take(taken if name == "take" else self.python(array_of, taken, argument))

    def _take(self, kind: Any) -> Any:
        self.body.append(Take(target := Var("item", kind.in_stream)))
        return self.plain(self.convert(target, kind))

    def stage(self, stage: Stage) -> Any:
        """Appends its statements, and returns its control value."""
        self.where, result = self.where or stage.where, None
        if stage.form == "call":
            function, args, kwargs = stage.parts
            with self.nested() as body:
                result = self._inline(function, [stage.stream, *args], kwargs, by_value=True)
            if can_end(tuple(body)) != stage.is_computer:
                wrong = (
                    "never returns: make it a transformer"
                    if stage.is_computer
                    else "can end: make it a computer"
                )
                raise ProgramError(f"{stage.where}: {stage.name} {wrong}")
            self.body += body
        elif stage.form == "seq":
            for part in stage.parts:
                given = () if result is None else (result,)
                result = self.stage(part(*given) if isinstance(part, Definition) else part)
        elif stage.form == "pipe":
            with self.nested() as up:
                first = self.stage(stage.parts[0])
            with self.nested() as down:
                second = self.stage(stage.parts[1])
            self.body.append(Pipe(tuple(up), tuple(down), stage.parts[0].stream.output))
            result = first if stage.parts[0].is_computer else second
        elif stage.form == "threads":
            raise ProgramError(f"{stage.where}: | may only join the outermost stages of a program")
        else:
            with self.nested() as body:
                self._round(stage)
            self.body.append(Loop(tuple(body), where=stage.where))
        return result

    def _round(self, stage: Stage) -> None:
        if stage.form == "repeat":
            self.report(self.stage(stage.parts[0]))
            return
        item = self._take(parts.signature_of(stage.parts[0])[0][0])
        result = self._inline(stage.parts[0], [item], {}, by_value=False)
        self.body.append(Emit(self.convert(result, result.type.in_stream)))

    def report(self, value: Any) -> None:
        if value is not None:
            is_tuple = isinstance(value, tuple)
            values = tuple(
                self.convert(each, each.type.in_stream) if isinstance(each.type, Array) else each
                for each in (value if is_tuple else (value,))
            )
            self.body.append(Report(values, is_tuple))

    def _inline(
        self, function: Any, args: list[Any], kwargs: dict[str, Any], by_value: bool
    ) -> Any:
        """A stage gets copies of its arguments, and a plain function the arrays themselves."""
        if len(self._frames) >= _DEEPEST:
            self.fail(f"{function.__name__} calls itself, or calls are over {_DEEPEST} deep")
        bound = self.python(inspect.signature(function).bind, *args, **kwargs)
        bound.apply_defaults()
        tree, annotations, caller = _source(function), annotations_of(function), self.where
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        outer = vars(builtins) | function.__globals__ | {n: c.cell_contents for n, c in cells}
        self.where = place_of(function)
        kind = self.python(type_from, annotations.get("return"))
        if isinstance(kind, tuple) and not all(isinstance(part, Scalar | Array) for part in kind):
            self.fail("a returned tuple holds only numbers and arrays")
        frame, stored = _Frame(function, outer, _variables("result", kind)), _stored(tree)
        self.where = caller
        for name, value in bound.arguments.items():
            frame.names[name] = self._argument(
                name, value, annotations.get(name), name in stored, by_value
            )
        frame.assigned = set(frame.names)
        self._frames.append(frame)
        with self.nested() as body:
            self._statements(tree.body)
        if frame.assigned is not None and kind is not None:
            self.where = place_of(function)
            self.fail(f"{function.__name__} may end without returning {kind}")
        self._frames.pop()
        self.where = caller
        self.body.append(Block(frame.end, tuple(body)))
        return frame.result

    def _argument(
        self, name: str, value: Any, annotation: Any, is_stored: bool, by_value: bool
    ) -> Any:
        if isinstance(annotation, Stream) and value != annotation:
            self.fail(f"{name} must be a stream from {annotation.input} to {annotation.output}")
        try:
            kind = type_from(annotation)
        except ProgramError:
            kind = None
        if kind is None:
            if not is_constant(value):
                self.fail(f"{name} needs a type annotation, as its value is not a constant")
            return value
        is_shared = isinstance(kind, Array) and isinstance(value, Var | View) and not by_value
        if is_shared and value.type != kind:  # a converted copy would not be shared
            self.fail(f"{kind} is needed, not {value.type}")
        value = self.convert(value, kind)
        if kind == bit and is_stored:  # as in Python, it may then get any integer
            kind = INT
        if isinstance(value, Const) and not is_stored:
            return value if isinstance(kind, Array) else value.value
        if isinstance(kind, Array) and not by_value:
            return self.writable(value) if is_stored else value
        self._store(copy := _variables(name, kind), value)
        return copy

    def _store(self, target: Any, value: Any) -> None:
        if isinstance(target, tuple):
            if not (isinstance(value, tuple) and len(value) == len(target)):
                self.fail(f"a tuple of {len(target)} values is needed")
            for pair in zip(target, value):
                self._store(*pair)
            return
        value, kind = self.node(value), target.type
        fills = isinstance(target, View) and isinstance(value.type, Scalar)
        self.body.append(Assign(target, self.convert(value, kind.item if fills else kind)))

    def _statements(self, trees: list[ast.stmt]) -> None:
        for tree in trees:
            if self._frame.assigned is not None:
                self.where = f"{self._frame.function.__code__.co_filename}:{tree.lineno}"
                self._statement(tree)

    def _statement(self, tree: ast.stmt) -> None:
        frame = self._frame
        match tree:
            case ast.Pass():
                pass
            case ast.Expr():
                if isinstance(self.value(tree.value), Stage):
                    self.fail("a stage does nothing unless it is given to the stream's run()")
            case ast.Assign():
                value = self.value(tree.value)
                if (
                    len(tree.targets) > 1
                    or isinstance(value, tuple)
                    or not isinstance(tree.targets[0], ast.Name)
                ):
                    value = value if isinstance(value, Var | View) else self.saved(value)
                for target in tree.targets:
                    self._assign(target, value)
            case ast.AnnAssign(target=ast.Name(id=name)):
                kind = self.python(type_from, self.value(tree.annotation))
                if (
                    not isinstance(kind, Scalar | Array)
                    or getattr(frame.names.get(name), "type", kind) != kind
                ):
                    self.fail(f"{name} must keep one type of number or array")
                value = self.value(tree.value) if tree.value else None
                frame.names.setdefault(name, Var(name, kind))
                if tree.value:
                    self._assign(tree.target, value)
            case ast.AugAssign():
                place = self._place(tree.target)
                old = self.saved(place)
                self._store(place, self.operate(tree.op, old, self.value(tree.value)))
            case ast.If():
                self._branch(tree)
            case ast.While(orelse=[]) | ast.For(orelse=[]):
                self._loop(tree)
            case ast.Break() | ast.Continue():
                leave, go_on, at_breaks = frame.loops[-1]
                at_breaks += [frame.assigned] * isinstance(tree, ast.Break)
                self.body.append(Exit(leave if isinstance(tree, ast.Break) else go_on))
                frame.assigned = None
            case ast.Return():
                value = self.value(tree.value) if tree.value else None
                if (value is None) != (frame.result is None):
                    self.fail("what is returned does not match the function's annotation")
                if value is not None:
                    self._store(frame.result, value)
                self.body.append(Exit(frame.end))
                frame.assigned = None
            case _:
                self.fail(
                    f"`{ast.unparse(tree).splitlines()[0]}` is not supported in a stream program"
                )

    def _place(self, tree: ast.expr) -> Any:
        if isinstance(tree, ast.Name):
            place = self.lookup(tree.id)
        elif isinstance(tree, ast.Subscript) and not isinstance(tree.value, ast.Subscript):
            place = self.subscript(tree)
        else:
            self.fail(f"cannot assign to `{ast.unparse(tree)}`")
        if not isinstance(getattr(place, "array", place), Var):
            self.fail(f"`{ast.unparse(tree)}` is a constant")
        if isinstance(place, Index) and contains(place.at, Index):  # which a call could yet change
            return Index(place.array, self.saved(place.at), place.type, place.where)
        return place

    def _assign(self, target: ast.expr, value: Any) -> None:
        frame = self._frame
        if isinstance(target, ast.Tuple):
            if not (isinstance(value, tuple) and len(value) == len(target.elts)):
                self.fail(f"a tuple of {len(target.elts)} values is needed")
            for part, item in zip(target.elts, value):
                self._assign(part, item)
        elif isinstance(target, ast.Name):
            if target.id not in frame.names:
                frame.names[target.id] = _variables(target.id, self._type_for(value))
            if not isinstance(frame.names[target.id], Var | tuple):
                self.fail(
                    f"{target.id} cannot get a new value: change its items, or use another name"
                )
            self._store(frame.names[target.id], value)
            if frame.assigned is not None:
                frame.assigned.add(target.id)
        else:
            self._store(self._place(target), value)

    def _type_for(self, value: Any) -> Any:
        """A name is as wide as `int` unless annotated, so that sums do not wrap by surprise."""
        if isinstance(value, tuple) and not is_constant(value):
            return tuple(map(self._type_for, value))
        kind = self.node(value).type
        return INT if isinstance(kind, Scalar) and kind.is_integer and kind != uint64 else kind

    def _branch(self, tree: ast.If) -> None:
        frame, test = self._frame, self.value(tree.test)
        if is_constant(test):
            return self._statements(tree.body if test else tree.orelse)
        test, before, bodies, after = self.truth(test), frame.assigned or set(), [], []
        for trees in (tree.body, tree.orelse):
            frame.assigned = set(before)
            with self.nested() as body:
                self._statements(trees)
            bodies.append(tuple(body))
            after.append(frame.assigned)
        frame.assigned = _meet(*after)
        self.body.append(If(test, *bodies))

    def _loop(self, tree: ast.While | ast.For) -> None:
        frame, where, leave, go_on = self._frame, self.where, object(), object()
        counter = count = None
        exits: list[set[str] | None] = []
        if isinstance(tree, ast.For):
            counter = Var("round", INT)
            count, item = self._rounds(tree.iter, counter)
            exits.append(set(frame.assigned or ()))
        frame.loops.append((leave, go_on, exits))
        hidden = dict(frame.names)
        with self.nested() as body:
            if isinstance(tree, ast.While):
                test = self.value(tree.test)
                if not (is_constant(test) and test):
                    self.body.append(If(self.truth(test), (), (Exit(leave),)))
                    exits.append(set(frame.assigned or ()))
            elif self._is_alias(tree) and isinstance(tree.target, ast.Name):
                may_change = isinstance(item, Index) and not isinstance(item.array, Const)
                frame.names[tree.target.id] = self.saved(item) if may_change else item
                frame.assigned = {*(frame.assigned or ()), tree.target.id}
            else:
                self._assign(tree.target, item)
            self._statements(tree.body)
        frame.loops.pop()
        frame.assigned = _meet(*exits)
        if (
            isinstance(tree, ast.For)
            and isinstance(tree.target, ast.Name)
            and tree.target.id not in hidden
        ):
            del frame.names[tree.target.id]
        self.body.append(Block(leave, (Loop((Block(go_on, tuple(body)),), counter, count, where),)))

    def _is_alias(self, tree: ast.For) -> bool:
        """Whether the loop's name can stand for its counter, which lets short loops unroll."""
        name = getattr(tree.target, "id", "")
        return name not in self._frame.names and not any(name in _stored(s) for s in tree.body)

    def _rounds(self, tree: ast.expr, counter: Var) -> tuple[Any, Any]:
        """How many there are, and the item of each."""
        if not (isinstance(tree, ast.Call) and self.constant(tree.func) == (True, range)):
            items = self.node(self.value(tree))
            return integer(getattr(items.type, "length", 0)), self.item(items, counter)
        args = self.values(tree.args)
        start, stop, step = [0, *args, 1] if len(args) == 1 else [*args, 1, 0, 0][:3]
        if not (1 <= len(args) <= 3 and isinstance(step, int) and step):
            self.fail("range needs one to three arguments, and a constant step that is not 0")
        ends = (self.whole(end, "an argument of range") for end in (start, stop))
        start, stop = (
            self.saved(self.cast(end, INT) if end.type == uint64 else end) for end in ends
        )
        span = self.binary("sub", *((stop, start) if step > 0 else (start, stop)))
        count = self.binary("floordiv", self.binary("add", span, abs(step) - 1), abs(step))
        return count, self.binary("add", start, self.binary("mul", counter, step))


def check(stage: Stage) -> Unit:
    checker = _Checker()
    checker.report(checker.stage(stage))
    return Unit(tuple(checker.body), stage.stream.input, stage.stream.output)
