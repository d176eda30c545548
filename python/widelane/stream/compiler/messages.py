"""Builds what a stage says beside its items: tags, `print` and `assert`.

The texts of the last two are put together by the program's caller.
"""

import ast
from typing import Any

from widelane.stream.compiler.expressions import NOT_CONSTANT
from widelane.stream.compiler.ir import (
    Assign,
    If,
    ReadTag,
    Report,
    Var,
    WriteTag,
    as_template,
    is_constant,
)
from widelane.stream.compiler.sequences import Sequences
from widelane.stream.language.tags import TagKey
from widelane.stream.language.types import bit


class Messages(Sequences):
    def _key(self, key: Any) -> TagKey:
        if not isinstance(key, TagKey):
            self.fail('declare a tag outside any function, as in GAIN = tag("gain", float)')
        return key

    def has_tag(self, key: Any) -> Var:
        is_found = Var("is_found", bit)
        self.body.append(ReadTag(self._key(key), is_found, None))
        return is_found

    def tag_value(self, key: Any) -> Var:
        if self._key(key).type is None:
            self.fail(f"the tag {key.name} has no value: declare it with a type")
        is_found, value = Var("is_found", bit), Var(key.name, key.type)
        text = as_template(f"{self.where}: the next item has no tag {key.name}")
        self.body.append(ReadTag(key, is_found, value))
        self.body.append(If(is_found, (), (Report((), True, text, is_fault=True),)))
        return value

    def write_tag(self, key: Any, value: Any) -> None:
        kind = self._key(key).type
        if (value is None) != (kind is None):
            self.fail(f"the tag {key.name} carries {kind or 'no value'}")
        self.body.append(WriteTag(key, self.convert(value, kind) if kind else None))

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
