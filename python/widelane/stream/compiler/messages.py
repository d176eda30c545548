"""Builds `print` and `assert`, whose texts are put together by the program's caller."""

import ast
from typing import Any

from widelane.stream.compiler.expressions import NOT_CONSTANT
from widelane.stream.compiler.ir import Assign, If, Report, Var, as_template, is_constant
from widelane.stream.compiler.sequences import Sequences


class Messages(Sequences):
    def printing(self, call: ast.Call) -> None:
        marks = {"sep": " ", "end": "\n"}
        for keyword in call.keywords:
            mark = self.constant(keyword.value)
            if keyword.arg not in marks or not isinstance(mark, str):
                self.fail("print's only keywords are sep and end, with constant texts")
            marks[keyword.arg] = mark
        shown: list[Var] = []
        text = as_template(marks["sep"]).join(self._template(each, shown) for each in call.args)
        self.body.append(Report(tuple(shown), True, text + as_template(marks["end"])))

    def assertion(self, tree: ast.Assert) -> None:
        test = self.value(tree.test)
        if is_constant(test) and test:
            return
        holds = self.truth(bool(test) if is_constant(test) else test)
        text = as_template(f"{self.where}: `{ast.unparse(tree.test)}` does not hold")
        shown: list[Var] = []
        with self.nested() as otherwise:
            if tree.msg:
                text += ": " + self._template(tree.msg, shown)
            otherwise.append(Report(tuple(shown), True, text, is_fault=True))
        self.body.append(If(holds, (), tuple(otherwise)))

    def _template(self, tree: ast.expr, shown: list[Var]) -> str:
        """For an expression or an f-string. The values of its fields are added to `shown`."""
        as_text = ast.copy_location(ast.JoinedStr([tree]), tree)
        known = self.constant(as_text if isinstance(tree, ast.FormattedValue) else tree)
        if known is not NOT_CONSTANT:
            return as_template(str(known))
        if isinstance(tree, ast.JoinedStr):
            return "".join(self._template(part, shown) for part in tree.values)
        if not isinstance(tree, ast.FormattedValue):
            return self._field(self.value(tree), "", shown)
        style = self.constant(tree.format_spec) if tree.format_spec else ""
        if style is NOT_CONSTANT:
            self.fail("the format of an f-string's field must be a constant")
        return self._field(self.value(tree.value), style, shown)

    def _field(self, value: Any, style: str, shown: list[Var]) -> str:
        if isinstance(value, tuple):
            return "(" + ", ".join(self._field(part, "", shown) for part in value) + ")"
        value = self.node(value)
        if style:  # a format that does not suit the type is refused now, and not while running
            self.python(format, self.number(value).type(0), style)
        shown.append(Var("shown", value.type))
        self.body.append(Assign(shown[-1], value))
        return f"{{:{style}}}"
