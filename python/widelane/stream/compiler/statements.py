"""Checks the statements of a function's body, and turns them into typed ones."""

import ast
from typing import Any

from widelane.stream.compiler.ir import (
    Assign,
    Block,
    Const,
    Exit,
    If,
    Index,
    Loop,
    Var,
    View,
    contains,
    is_constant,
    storage_of,
)
from widelane.stream.compiler.messages import Messages
from widelane.stream.compiler.scope import (
    OpenLoop,
    Scope,
    assigned_in_all,
    new_variables,
    stored_names,
)
from widelane.stream.language.parts import Stage
from widelane.stream.language.types import INT, Array, Scalar, type_from, uint64


class Statements(Messages):
    """`scopes` has the calls that are being inlined, with the innermost last."""

    def __init__(self) -> None:
        super().__init__()
        self.scopes: list[Scope] = []

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]

    def lookup(self, name: str) -> Any:
        scope = self.scope
        if name in self.in_comprehensions:
            return self.in_comprehensions[name]
        if scope.is_local(name):
            if name not in (scope.assigned or ()):
                self.fail(f"{name} may have no value here")
            return scope.names[name]
        if name not in scope.outer:
            self.fail(f"{name} is not defined")
        return scope.outer[name]

    def statements(self, trees: list[ast.stmt]) -> None:
        """Add them to the body, leaving out any that cannot be reached."""
        for tree in trees:
            if self.scope.assigned is not None:
                self.where = f"{self.scope.filename}:{tree.lineno}"
                self._statement(tree)

    def store(self, target: Any, value: Any) -> None:
        """Convert a value to the type of a place, or of a tuple of places, and put it there."""
        if isinstance(target, tuple):
            for pair in zip(target, self.tuple_of(value, len(target))):
                self.store(*pair)
            return
        value = self.node(value)
        fills_slice = isinstance(target, View) and isinstance(value.type, Scalar)
        kind = target.type.item if fills_slice else target.type
        self.body.append(Assign(target, self.convert(value, kind)))

    def _statement(self, tree: ast.stmt) -> None:
        match tree:
            case ast.Pass():
                pass
            case ast.Expr(ast.Call(ast.Name(id=name)) as call) if self.lookup(name) is print:
                self.printing(call)
            case ast.Assert():
                self.assertion(tree)
            case ast.Expr():
                if isinstance(self.value(tree.value), Stage):
                    self.fail("a stage does nothing unless it is given to the stream's run()")
            case ast.Assign():
                self._assignment(tree)
            case ast.AnnAssign(target=ast.Name(id=name)):
                self._declaration(name, tree)
            case ast.AugAssign():
                place = self._place(tree.target)
                old = self.saved(place)
                self.store(place, self.operate(tree.op, old, self.value(tree.value)))
            case ast.If():
                self._branch(tree)
            case ast.While(orelse=[]):
                self._while(tree)
            case ast.For(orelse=[]):
                self._for(tree)
            case ast.While() | ast.For():
                self.fail("a loop's `else` is not supported in a stream program: use a flag")
            case ast.Break():
                loop = self.scope.loops[-1]
                loop.ways_out.append(self.scope.assigned)
                self._jump(loop.break_label)
            case ast.Continue():
                self._jump(self.scope.loops[-1].continue_label)
            case ast.Return():
                self._return(tree)
            case _:
                first_line = ast.unparse(tree).splitlines()[0]
                self.fail(f"`{first_line}` is not supported in a stream program")

    def _jump(self, label: object) -> None:
        self.body.append(Exit(label))
        self.scope.assigned = None

    def _return(self, tree: ast.Return) -> None:
        value = self.value(tree.value) if tree.value else None
        if (value is None) != (self.scope.result is None):
            self.fail("what is returned does not match the function's annotation")
        if value is not None:
            self.store(self.scope.result, value)
        self._jump(self.scope.return_label)

    def _assignment(self, tree: ast.Assign) -> None:
        value = self.value(tree.value)
        # Python computes the value first. Storing one part, or finding a target's index, could
        # change what the rest of it reads.
        is_one_name = len(tree.targets) == 1 and isinstance(tree.targets[0], ast.Name)
        is_simple = is_one_name and not isinstance(value, tuple)
        if not is_simple and not isinstance(value, Var | View):
            value = self.saved(value)
        for target in tree.targets:
            self._assign(target, value)

    def _declaration(self, name: str, tree: ast.AnnAssign) -> None:
        kind = self.python(type_from, self.value(tree.annotation))
        earlier_kind = getattr(self.scope.names.get(name), "type", kind)
        if not isinstance(kind, Scalar | Array) or earlier_kind != kind:
            self.fail(f"{name} must keep one type of number or array")
        value = self.value(tree.value) if tree.value else None
        self.scope.names.setdefault(name, Var(name, kind))
        if tree.value:
            self._assign(tree.target, value)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for pair in zip(target.elts, self.unpacked(value, len(target.elts))):
                self._assign(*pair)
        elif isinstance(target, ast.Name):
            self._assign_name(target.id, value)
        else:
            self.store(self._place(target), value)

    def _assign_name(self, name: str, value: Any) -> None:
        scope = self.scope
        if name not in scope.names:
            scope.names[name] = new_variables(name, self._type_for(value))
        if not isinstance(scope.names[name], Var | tuple):
            self.fail(f"{name} cannot get a new value: change its items, or use another name")
        self.store(scope.names[name], value)
        if scope.assigned is not None:
            scope.assigned.add(name)

    def _type_for(self, value: Any) -> Any:
        """A name is as wide as `int` unless annotated, so that sums do not wrap by surprise."""
        if isinstance(value, tuple) and not is_constant(value):
            return tuple(map(self._type_for, value))
        kind = self.node(value).type
        fits_int = isinstance(kind, Scalar) and kind.is_integer and kind != uint64
        return INT if fits_int else kind

    def _place(self, tree: ast.expr) -> Any:
        """The variable, item or slice that the target of an assignment names."""
        if isinstance(tree, ast.Name):
            place = self.lookup(tree.id)
        elif isinstance(tree, ast.Subscript) and not isinstance(tree.value, ast.Subscript):
            place = self.subscript(tree)
        else:
            self.fail(f"cannot assign to `{ast.unparse(tree)}`")
        if not isinstance(storage_of(place), Var):
            self.fail(f"`{ast.unparse(tree)}` is a constant")
        if isinstance(place, Index) and contains(place.at, Index):
            # The index reads an array, which a call could change before the store is made.
            return Index(place.array, self.saved(place.at), place.type, place.where)
        return place

    def _branch(self, tree: ast.If) -> None:
        test = self.value(tree.test)
        if is_constant(test):
            self.statements(tree.body if test else tree.orelse)
            return
        test = self.truth(test)
        scope = self.scope
        before = scope.copy_of_assigned()
        with self.nested() as then:
            scope.assigned = set(before)
            self.statements(tree.body)
        after_then = scope.assigned
        with self.nested() as otherwise:
            scope.assigned = set(before)
            self.statements(tree.orelse)
        scope.assigned = assigned_in_all([after_then, scope.assigned])
        self.body.append(If(test, tuple(then), tuple(otherwise)))

    def _while(self, tree: ast.While) -> None:
        where, loop = self.where, OpenLoop()
        with self.nested() as body:
            test = self.value(tree.test)
            is_always_true = is_constant(test) and test
            if not is_always_true:
                self.body.append(If(self.truth(test), (), (Exit(loop.break_label),)))
                loop.ways_out.append(self.scope.copy_of_assigned())
            self._loop_body(loop, tree.body)
        one_round = Block(loop.continue_label, tuple(body))
        self.body.append(Block(loop.break_label, (Loop((one_round,), where=where),)))

    def _for(self, tree: ast.For) -> None:
        scope, where, loop = self.scope, self.where, OpenLoop()
        counter = Var("round", INT)
        count, item_at = self.rounds(tree.iter)
        loop.ways_out.append(scope.copy_of_assigned())  # there may be no round at all
        # A name that the loop brings in lasts only as long as the loop.
        new_name = None
        if isinstance(tree.target, ast.Name) and tree.target.id not in scope.names:
            new_name = tree.target.id
        with self.nested() as body:
            item = item_at(counter)
            if new_name and not any(new_name in stored_names(each) for each in tree.body):
                # The name stands for the item's expression and needs no variable. When a short
                # loop is unrolled, it therefore becomes a constant.
                reads_variable = isinstance(item, Index) and not isinstance(item.array, Const)
                may_change = reads_variable or isinstance(item, tuple)
                scope.names[new_name] = self.saved(item) if may_change else item
                scope.assigned = scope.copy_of_assigned() | {new_name}
            else:
                self._assign(tree.target, item)
            self._loop_body(loop, tree.body)
        if new_name:
            del scope.names[new_name]
        one_round = Block(loop.continue_label, tuple(body))
        self.body.append(Block(loop.break_label, (Loop((one_round,), counter, count, where),)))

    def _loop_body(self, loop: OpenLoop, trees: list[ast.stmt]) -> None:
        self.scope.loops.append(loop)
        self.statements(trees)
        self.scope.loops.pop()
        self.scope.assigned = assigned_in_all(loop.ways_out)
