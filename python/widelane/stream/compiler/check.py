"""The first pass: checks a program, and inlines all its stages and functions into one body."""

import ast
import inspect
from typing import Any

from widelane.stream.compiler.expressions import NOT_CONSTANT
from widelane.stream.compiler.external import call_kernel
from widelane.stream.compiler.ir import (
    Block,
    Const,
    Emit,
    Loop,
    Parameter,
    Pipe,
    Report,
    Take,
    Unit,
    Var,
    View,
    can_end,
    is_constant,
)
from widelane.stream.compiler.scope import Scope, is_stored, new_variables, source_of, stored_names
from widelane.stream.compiler.statements import Statements
from widelane.stream.language import parts
from widelane.stream.language.functions import Kernel, annotations_of, place_of, signature_of
from widelane.stream.language.parts import Definition, Stage, Stream
from widelane.stream.language.types import (
    INT,
    Array,
    ProgramError,
    Scalar,
    array_of,
    bit,
    type_from,
)

_DEEPEST_CALL = 32  # every call is inlined, so this is what stops a function that calls itself
_NEVER_SUPPORTED = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await | ast.Lambda


class _Checker(Statements):
    def constant(self, tree: ast.expr) -> Any:
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        of_comprehensions = {name.id for name in names if is_stored(name)}
        values = {}
        for node in ast.walk(tree):
            if isinstance(node, _NEVER_SUPPORTED):
                self.fail(f"`{ast.unparse(node)}` is not supported in a stream program")
            if isinstance(node, ast.Name) and node.id not in of_comprehensions:
                values[node.id] = self.lookup(node.id)
                if not self._python_may_use(values[node.id]):
                    return NOT_CONSTANT
        if isinstance(tree, ast.Slice | ast.Starred) or is_stored(tree):
            return NOT_CONSTANT
        code = compile(ast.Expression(tree), self.scope.filename, "eval")
        return self.python(eval, code, values)

    def _python_may_use(self, value: Any) -> bool:
        """Whether an expression that names this value may be evaluated while compiling."""
        has_effects = isinstance(value, Stream | Kernel) or value is print
        # A function of the program's own module is inlined, so that its types have their effect.
        is_own = inspect.isfunction(value) and value.__module__ == self.scope.function.__module__
        return is_constant(value) and not has_effects and not is_own

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if isinstance(getattr(function, "__self__", None), Stream):
            bound = self.python(inspect.signature(function).bind, *args, **kwargs)
            return self._stream_method(function.__self__, function.__name__, *bound.args)
        makes_stage = function in (parts.seq, parts.repeat, parts.map)
        if isinstance(function, Definition) or makes_stage:
            return self.python(function, *args, **kwargs)
        if isinstance(function, Kernel) and not kwargs:
            return call_kernel(self, function, args)
        if inspect.isfunction(function) and "return" in function.__annotations__:
            return self._inline(function, args, kwargs, copies_arrays=False)
        if is_constant([*args, *kwargs.values()]) and function is not print and callable(function):
            return self.python(function, *args, **kwargs)
        result = None if kwargs else self.built_in(function, args)
        if result is None:
            refusal = (
                f"{getattr(function, '__name__', 'that')} cannot be called in a stream program"
            )
            if inspect.isfunction(function):
                self.fail(f"{refusal}: annotate its parameters and result")
            self.fail(f"{refusal} like this")
        return result

    def _stream_method(
        self, stream: Stream, name: str, argument: Any = None, tag_value: Any = None
    ) -> Any:
        if name == "run":
            return self._run(stream, self.python(parts.as_stage, argument))
        if name in ("emit", "put_tag") and stream.output is None:
            self.fail("this stream's type says that it emits None")
        if name == "emit":
            return self._emit(stream, argument)
        if name == "put_tag":
            return self.write_tag(argument, tag_value)
        if stream.input is None:
            self.fail("this stream's type says that it takes None")
        if name == "has_tag":
            return self.has_tag(argument)
        if name == "tag":
            return self.tag_value(argument)
        item = stream.taken or stream.input
        return self._take(item if name == "take" else self.python(array_of, item, argument))

    def _run(self, stream: Stream, stage: Stage) -> Any:
        for verb, theirs, ours in (
            ("takes", stage.stream.input, stream.input),
            ("emits", stage.stream.output, stream.output),
        ):
            if theirs not in (None, ours):
                self.fail(f"{stage.name} {verb} {theirs}, but this stream {verb} {ours}")
        result = self.stage(stage)
        if not stage.is_computer:
            self.scope.assigned = None  # nothing after a transformer can be reached
        return result

    def _emit(self, stream: Stream, value: Any) -> None:
        item = stream.output
        assert item is not None
        value = self.node(value)
        kind = Array(item, value.type.length) if isinstance(value.type, Array) else item
        self.body.append(Emit(self.convert(value, kind)))

    def _take(self, kind: Any) -> Any:
        target = Var("item", kind.in_stream)
        self.body.append(Take(target))
        return self.reusable(self.convert(target, kind))

    def stage(self, stage: Stage) -> Any:
        """Add a stage's statements to the body, and return its control value."""
        self.where = self.where or stage.where
        match stage:
            case parts.Called():
                return self._called(stage)
            case parts.Sequenced():
                return self._sequenced(stage)
            case parts.Piped():
                return self._piped(stage)
        with self.nested() as one_round:
            if isinstance(stage, parts.Repeated):
                self.report(self.stage(stage.part))
            elif isinstance(stage, parts.Mapped):
                self._map_once(stage.function)
        self.body.append(Loop(tuple(one_round), where=stage.where))
        return None

    def _called(self, stage: parts.Called) -> Any:
        with self.nested() as body:
            args = [stage.stream, *stage.args]
            result = self._inline(stage.function, args, stage.kwargs, copies_arrays=True)
        ends = can_end(tuple(body))
        if stage.is_computer and not ends:
            raise ProgramError(f"{stage.where}: {stage.name} never returns: make it a transformer")
        if ends and not stage.is_computer:
            raise ProgramError(f"{stage.where}: {stage.name} can end: make it a computer")
        self.body += body
        return result

    def _sequenced(self, stage: parts.Sequenced) -> Any:
        result = None
        for part in stage.parts:
            if isinstance(part, Definition):
                part = part() if result is None else part(result)
            result = self.stage(part)
        return result

    def _piped(self, stage: parts.Piped) -> Any:
        if stage.in_threads:
            raise ProgramError(f"{stage.where}: | may only join the outermost stages of a program")
        with self.nested() as up:
            up_result = self.stage(stage.up)
        with self.nested() as down:
            down_result = self.stage(stage.down)
        assert stage.up.stream.output
        self.body.append(Pipe(tuple(up), tuple(down), stage.up.stream.output))
        return up_result if stage.up.is_computer else down_result

    def _map_once(self, function: Any) -> None:
        (parameter,), _ = signature_of(function)
        result = self._inline(function, [self._take(parameter)], {}, copies_arrays=False)
        self.body.append(Emit(self.convert(result, result.type.in_stream)))

    def report(self, control_value: Any) -> None:
        """Hand a control value, if there is one, to the program's caller."""
        if control_value is None:
            return
        is_tuple = isinstance(control_value, tuple)
        values = []
        for value in control_value if is_tuple else (control_value,):
            is_array = isinstance(value.type, Array)  # an array of reals leaves with 32 bits
            values.append(self.convert(value, value.type.in_stream) if is_array else value)
        self.body.append(Report(tuple(values), is_tuple))

    def _inline(
        self, function: Any, args: list[Any], kwargs: dict[str, Any], *, copies_arrays: bool
    ) -> Any:
        """Add a function's body in place of its call, and return the variables of its result.

        A stage gets copies of its arguments, and a plain function the arrays themselves.
        """
        if len(self.scopes) >= _DEEPEST_CALL:
            self.fail(f"{function.__name__} calls itself, or calls are over {_DEEPEST_CALL} deep")
        bound = self.python(inspect.signature(function).bind, *args, **kwargs)
        bound.apply_defaults()
        tree, annotations = source_of(function), annotations_of(function)
        place_of_call = self.where

        self.where = place_of(function)
        result_type = self.python(type_from, annotations.get("return"))
        result_parts = result_type if isinstance(result_type, tuple) else ()
        if not all(isinstance(part, Scalar | Array) for part in result_parts):
            self.fail("a returned tuple holds only numbers and arrays")

        self.where = place_of_call
        scope, changed = Scope(function, result_type), stored_names(tree)
        for name, value in bound.arguments.items():
            scope.names[name] = self._argument(
                name, value, annotations.get(name), is_changed=name in changed, copies=copies_arrays
            )
        scope.assigned = set(scope.names)

        self.scopes.append(scope)
        of_caller, self.in_comprehensions = self.in_comprehensions, {}
        with self.nested() as body:
            self.statements(tree.body)
        reaches_its_end = scope.assigned is not None
        if reaches_its_end and result_type is not None:
            self.where = place_of(function)
            self.fail(f"{function.__name__} may end without returning {result_type}")
        self.scopes.pop()
        self.in_comprehensions = of_caller

        self.where = place_of_call
        self.body.append(Block(scope.return_label, tuple(body)))
        return scope.result

    def _argument(
        self, name: str, value: Any, annotation: Any, *, is_changed: bool, copies: bool
    ) -> Any:
        """What a parameter stands for in the function: a constant, a shared array or a copy."""
        if isinstance(annotation, Stream) and value != annotation:
            self.fail(f"{name} must be a stream from {annotation.input} to {annotation.output}")
        try:
            kind = type_from(annotation)
        except ProgramError:
            kind = None  # it is a Python object, such as a stage or a table of settings
        if kind is None:
            if not is_constant(value):
                self.fail(f"{name} needs a type annotation, as its value is not a constant")
            return value
        is_shared = isinstance(kind, Array) and not copies
        if is_shared and isinstance(value, Var | View) and value.type != kind:
            self.fail(f"{kind} is needed, not {value.type}")  # a converted copy would not be shared
        stays_live = isinstance(value, Parameter) and value.type == kind and not is_changed
        if stays_live:
            return value
        if isinstance(value, Parameter) and copies:
            self.fail(
                f"{name} would keep the first value of the parameter {value.name}: "
                f"declare it as {value.type}, and do not assign to it"
            )
        value = self.convert(value, kind)
        if isinstance(value, Const) and not is_changed:
            return value if isinstance(kind, Array) else value.value
        if is_shared:
            return self.writable(value) if is_changed else value
        if kind == bit and is_changed:
            kind = INT  # as in Python, the parameter may be given any integer later
        copy = new_variables(name, kind)
        self.store(copy, value)
        return copy


def check(stage: Stage) -> Unit:
    """The typed form of a stage. Whatever is wrong with it raises ProgramError."""
    checker = _Checker()
    checker.report(checker.stage(stage))
    return Unit(tuple(checker.body), takes=stage.stream.input, emits=stage.stream.output)
