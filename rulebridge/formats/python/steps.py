"""How Python spells the formulas and statements of a whole rule base."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from rulebridge._support.templating import render
from rulebridge.formats import tags
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.python.vocabulary import FUNCTIONS, FUNCTIONS_OF_DATES, helper_checksum
from rulebridge.formats.python.writer import Python
from rulebridge.formats.writing.module import Group, Statement, fits
from rulebridge.formats.writing.steps import StepWriter
from rulebridge.formats.writing.writer import Clause, Terms
from rulebridge.model import (
    Attribute,
    Comments,
    Domain,
    Has,
    Kind,
    Model,
    Similarity,
    TextTest,
    Value,
)
from rulebridge.model.derived import TextMatch
from rulebridge.model.formulas import Formula, Function, Number

_HELPERS = (
    *FUNCTIONS.values(),
    *FUNCTIONS_OF_DATES.values(),
    *("_winner", "_closest", "_relative", "_or_none"),
)
_IMPORTS = {
    "collections.abc": ("Mapping",),
    "datetime": ("date", "datetime"),
    "math": ("copysign", "exp", "isfinite", "isnan", "nan"),
    "typing": ("Any", "TypeVar"),
}
#: A string, a comment, or a name that is no attribute of something.
_TOKEN = re.compile(r'"""[^"]*"""|"(?:[^"\\\n]|\\.)*"|#.*|(?<![.\w])(\w+)')


class PythonSteps(StepWriter, Python):
    nan = "nan"
    unused = "_"
    reserved = Python.reserved.union(
        ("every_step", "fired", "rule", "scores", "similarity"), _IMPORTS["math"]
    )

    def function(self, function: Function, arguments: Sequence[Formula], of_dates: bool) -> str:
        spelt = list(map(self.formula, arguments))
        if of_dates or function in (Function.DAYS, Function.YEARS):
            return self.helper(FUNCTIONS_OF_DATES[function], spelt)
        if function is Function.ROUND:
            spelt[1:] = (str(int(own.value)) for own in arguments[1:] if isinstance(own, Number))
        # The built-in `min` and `max` pass on a NaN only if it comes first.
        only_first_varies = all(isinstance(other, Number) for other in arguments[1:])
        if function in (Function.ABS, Function.MIN, Function.MAX) and only_first_varies:
            return self.call(function, spelt)
        return self.helper(FUNCTIONS[function], spelt)

    def without_digits(self, formula: Formula) -> Formula:
        """`_round` takes them."""
        return formula

    def remarks(self, comments: Comments | Sequence[str]) -> list[str]:
        return super().remarks(tags.escaped(comments))

    def declarations(self) -> Iterator[str]:
        return self._tagged(tags.of_attributes(self.base))

    def description(self) -> list[str]:
        step = next(own for own in self.base.decisions if own.name == str(self.model.name))
        return list(self._tagged(tags.of_step(step, self.base)))

    def outcome_comments(self, clause: Clause) -> Iterable[str]:
        """Only the main decision has its rules' names and counts in the code."""
        model = self.model
        is_named = self.is_main or getattr(clause.outcome, "name", None) is None
        is_counted = self.is_main and not (model.probability or model.policy.is_graded)
        return self.caption(clause.position, named=is_named, counted=is_counted)

    def checksums(self, entry_points: str) -> list[str]:
        """Those of these functions, and of every helper, as a person may copy one in."""
        code = entry_points + render(
            "python/every_helper.j2", domains=set(Domain), helpers=_HELPERS
        )
        helpers, comments = _checksums_in(code)
        imports = [f"{module}.{name}" for module, names in _IMPORTS.items() for name in names]
        return Checksums.of(self.model.policy_in_effect, helpers, comments, imports).lines()

    def number(self, value: float) -> str:
        return self.comparand(value)

    def reference(self, name: str) -> str:
        """A class may be an `int`, with which Python would do exact arithmetic."""
        attribute = self.chain.attribute[name]
        is_class = name in self.chain.giver and attribute.kind is not Kind.NUMBER
        if is_class and attribute.domain is Domain.NUMBER:
            return f"float({self.variable[name]})"
        return self.variable[name]

    def matches(self, test: TextTest, negated: bool) -> str:
        variable, text = self.variable[test.attribute], self.literal(test.text)
        if test.match is TextMatch.CONTAINS:
            return f"{text} {'not in' if negated else 'in'} {variable}"
        method = "startswith" if test.match is TextMatch.STARTS else "endswith"
        return f"{'not ' if negated else ''}{variable}.{method}({text})"

    def has(self, test: Has, negated: bool) -> str:
        operator = "not in" if negated else "in"
        return f"{self.comparand(test.value)} {operator} {self.variable[test.attribute]}"

    def function_name(self, decision: Model) -> str:
        return f"_decide_{self.variable[decision.name]}"

    def line(self, depth: int, statement: Statement) -> str:
        before, code = statement
        is_open = isinstance(code, Group) and not code.closing
        if is_open and not fits(self.step * depth + before + code):
            code = Group("(", [code], "", ")")
        return self.wrap(depth, before, code)

    def branch(self, terms: Terms, body: Sequence[str]) -> list[str]:
        return [self.test(terms), *body]

    def assign(self, names: Sequence[str], code: str, *, changes: bool = False) -> Statement:
        return Statement(f"{', '.join(names)} = ", code)

    def give(self, values: Sequence[str]) -> Statement:
        if len(values) == 1:
            return super().give(values)
        return Statement("return ", Group("(", values, ",", ")", flat=", ".join(values)))

    def empty_list(self, variable: str, items: Sequence[Attribute]) -> Statement:
        types = [self._type(item) for item in items]
        if len(items) > 1:
            return Statement(f"{variable}: list[tuple[{', '.join(types)}]] = ", "[]")
        listed = types[0] if items[0].is_list else f"list[{types[0]}]"
        return Statement(f"{variable}: {listed} = ", "[]")

    def append(self, variable: str, item: str) -> Statement:
        return Statement("", self.enclosed(f"{variable}.append(", item, ")"))

    def is_empty(self, variable: str) -> str:
        return f"not {variable}"

    def group(self, values: Sequence[str]) -> str:
        return self.listed("(", values, ")")

    def or_none(self, code: str, domain: Domain) -> str:
        if domain is not Domain.NUMBER:
            return f"{code} or None"
        if code.isidentifier():
            return f"None if isnan({code}) else {code}"
        return self.helper("_or_none", [code])

    def winner(self, votes: str) -> str:
        classes = self.listed("[", self.each_literal(self.model.target.classes), "]")
        return self.helper("_winner", [votes, classes])

    def closest(self, scores: str) -> str:
        return self.helper("_closest", [scores])

    def relative_similarity(self, rule: Similarity) -> str:
        arguments = [
            self.listed("[", self.costs(rule), "]"),
            f"total={rule.total}",
            f"by=({rule.threshold.numerator}, {rule.threshold.denominator})",
        ]
        if rule.required is not None:
            arguments.append(self.all_of(self.required(rule), "required="))
        return self.helper("_relative", arguments)

    def type_of(self, name: str) -> str:
        """That of a variable."""
        return "Any" if self.domain[name] is Domain.ANY else self._type(self.chain.attribute[name])

    def _type(self, attribute: Attribute) -> str:
        plain = self.types[attribute.domain]
        if attribute.is_list:
            giver = self.chain.giver[attribute.name]
            are_classes = giver.name == attribute.name and attribute.values
            return f"list[{plain}]" if are_classes else f"list[{plain} | None]"
        return f"{plain} | None" if self.absent(attribute.domain) == "None" else plain

    def constants(self, values: Sequence[Value]) -> str:
        """A tuple of any length."""
        literals = self.each_literal(values)
        return f"({literals[0]},)" if len(literals) == 1 else self.group(literals)

    def signature(self) -> str:
        """The `def` of one decision's function."""
        types = [self.type_of(given.name) for given in self.model.gives]
        extras = {"rule": "str | None", "fired": "list[str]"}
        types += [extras.get(name, "list[Any]") for name in self.extras()]
        returned = f"tuple[{', '.join(types)}]" if len(types) > 1 else types[0]
        parameters = [f"{self.variable[name]}: {self.type_of(name)}" for name in self.parameters()]
        opening, closing = f"def {self.function_name(self.model)}(", f") -> {returned}:"
        return self.wrap(0, "", self.listed(opening, parameters, closing))

    def imports(self, code: str) -> Iterator[str]:
        """Those that the code needs."""
        used = set(_TOKEN.findall(code))
        for module, names in _IMPORTS.items():
            if needed := [name for name in names if name in used]:
                yield f"from {module} import {', '.join(needed)}"


@cache
def _checksums_in(code: str) -> tuple[list[tuple[str, str]], list[str]]:
    """Each function's name and checksum, and the lines of the comments and the docstring."""
    module = ast.parse(code)
    functions = (node for node in module.body if isinstance(node, ast.FunctionDef))
    comments = [*(ast.get_docstring(module) or "").splitlines(), *re.findall("# (.*)", code)]
    return [(function.name, helper_checksum(function)) for function in functions], comments
