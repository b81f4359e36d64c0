"""Prolog: a clause for each rule, in the syntax that SWI-Prolog and GNU Prolog share.

The lookup of a missing value fails, and with it the test.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.prolog.vocabulary import (
    EDITABLE,
    TOKEN,
    helper_checksum,
    is_comment,
    normal_form,
)
from rulebridge.formats.tags import Annotations
from rulebridge.formats.writing.dialogue import instructions, refuse_line_ends
from rulebridge.formats.writing.writer import Terms, Writer, pascal_case, sample_model, variables
from rulebridge.model import (
    Compare,
    Domain,
    Gap,
    Missing,
    Model,
    OneOf,
    Op,
    Policy,
    Similarity,
    Term,
    Value,
    tests_in,
)

_NUMBER_ORDER = {Op.LT: "<", Op.LE: "=<", Op.GT: ">", Op.GE: ">="}
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
#: Atoms that SWI-Prolog or GNU Prolog reads as operators. Beside another they need brackets.
_OPERATOR = re.compile(
    r"\W+|as|discontiguous|div|divmod|dynamic|initialization|is|meta_predicate|mod|"
    r"module_transparent|multifile|public|rdiv|rem|table|tdiv|thread_\w+|tnot|volatile|xor"
)
#: GNU Prolog's whole numbers lie below this.
GNU_INTEGERS = 2**60
#: GNU Prolog's compiler has room for over twice this much. What a clause takes of it grows
#: with the square of its tests.
_COMPILER_ROOM = 3000


class Prolog(Writer):
    language = "Prolog"
    never = "fail"
    comment_mark = "%"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.remarks = Annotations(model)
        self.variable = variables(model.inputs, pascal_case, {"Case", "Score"})

    def literal(self, value: Value) -> str:
        return term(self.holdable(value) if isinstance(value, str) else value)

    def compare(self, test: Compare) -> Terms:
        name = test.attribute
        # ISO dates sort as their atoms do.
        order = ("@" if self.model.tested[name] is Domain.DATE else "") + _NUMBER_ORDER[test.op]
        return [self._lookup(name), f"{self.variable[name]} {order} {self.literal(test.value)}"]

    def one_of(self, test: OneOf) -> Terms:
        name, values = test.attribute, self.literals(test.values)
        variable, numeric = self.variable[name], self.model.tested[name] is Domain.NUMBER
        if len(test.values) > 1:
            member = f"{'number_in' if numeric else 'memberchk'}({variable}, [{values}])"
            return [self._lookup(name), f"\\+ {member}" if test.negated else member]
        if numeric:
            equality = "=\\=" if test.negated else "=:="
            return [self._lookup(name), f"{variable} {equality} {values}"]
        if not test.negated:
            return [self._lookup(name, values)]
        operand = f"({values})" if _OPERATOR.fullmatch(str(test.values[0])) else values
        return [self._lookup(name), f"{variable} \\== {operand}"]

    def missing(self, test: Missing) -> Terms:
        return [("" if test.negated else "\\+ ") + self._lookup(test.attribute, "_")]

    def any_of(self, choices: Sequence[Terms]) -> str:
        # Without `once`, a later failure would retry every combination of choices.
        goals = (self.indented(", ".join(terms), 8) for terms in choices)
        return "once((  " + "\n     ;  ".join(goals) + "\n     ))"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        goals = (f"{weight}-({', '.join(terms)})" for weight, terms in members)
        return f"at_least({needed}, {self._list(goals)})"

    def like(self, rule: Similarity) -> str:
        """The body of a graded rule. The helper like/3 does the arithmetic."""
        members = self.costs(rule)
        if required := self.required(rule):
            members.insert(0, f"required({_goal(required)})")
        threshold = f"{rule.threshold.numerator}/{rule.threshold.denominator}"
        return f"like({self._list(members)}, {threshold}, Score)"

    def cost(self, term: Term) -> str:
        gap = term.cases[0][1]
        if not isinstance(gap, Gap):
            return super().cost(term)
        ranges = ", ".join(
            f"range({self._end(low)}, {self._end(high)})" for low, high in gap.intervals
        )
        name, widest = self.literal(gap.attribute), self.literal(gap.widest)
        return f"near({gap.weight}, Case, {name}, [{ranges}], {widest})"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        if len(cases) == 1:
            return f"trait({otherwise}, {_goal(cases[0][0])})"
        steps = (f"{cost}-({', '.join(terms)})" for terms, cost in cases)
        return f"graded({otherwise}, {self._list(steps)})"

    @staticmethod
    def indented(code: str, width: int = 4) -> str:
        # jinja2's `indent` would also break an atom at U+2028.
        return code.replace("\n", "\n" + " " * width)

    def _list(self, items: Iterable[str]) -> str:
        lines = ",".join(f"\n{item}" for item in items)
        return f"[{self.indented(lines)}\n]" if lines else "[]"

    def _end(self, end: float) -> str:
        return self.literal(end) if math.isfinite(end) else "open"

    def _lookup(self, name: str, value: str | None = None) -> str:
        return f"value(Case, {self.literal(name)}, {value or self.variable[name]})"


def export_prolog(model: Model, *, interactive: bool = False) -> str:
    for label in model.target.classes:
        # It would skip that rule's clause, and answer from the others.
        if isinstance(label, int) and abs(label) >= GNU_INTEGERS:
            raise RulebridgeError(
                f"GNU Prolog cannot read the class {label}", "write the classes in quotes"
            )
    large = _too_large_to_compile(model)
    lines = tuple(instructions(model)) if interactive else ()
    checksums = _checksums(model.policy_in_effect, lines, large)
    code = _render(model, lines, large, checksums.lines())
    # SWI-Prolog otherwise reads the file in the locale's encoding. GNU Prolog has bytes only.
    encoding = ":- if(current_prolog_flag(dialect, swi)).\n:- encoding(utf8).\n:- endif.\n\n"
    return code if code.isascii() else encoding + code


def _render(model: Model, instructions: Sequence[str], large: bool, checksums: list[str]) -> str:
    """Only an interactive file has `instructions`."""
    writer = Prolog(model)
    if instructions:
        refuse_line_ends(writer)
    return writer.render("prolog", instructions=instructions, large=large, checksums=checksums)


@cache
def _checksums(policy: Policy, instructions: tuple[str, ...], large: bool) -> Checksums:
    tokens = TOKEN.findall(_render(sample_model(policy), instructions, large, []))
    comments = [token.lstrip("%").strip() for token in tokens if is_comment(token)]
    return Checksums.of(policy, _helpers(t for t in tokens if not is_comment(t)), comments)


def _helpers(tokens: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The name and the checksum of each helper clause in our own code."""
    guards: list[str] = []
    clause: list[str] = []
    for token in tokens:
        clause.append(token)
        if token != ".":
            continue
        name, code = _indicator(clause), normal_form(clause)
        clause = []
        if name == ":- if":
            guards.append(code)
        elif name == ":- else":
            guards[-1] += code
        elif name == ":- endif":
            guards.pop()
        elif name not in EDITABLE and name != ":- dynamic":
            yield name, helper_checksum(guards, code)


def _indicator(clause: Sequence[str]) -> str:
    """Such as `classify/2`, or `:- initialization` for a directive."""
    if clause[0] == ":-":
        return f":- {clause[1]}"
    arity = depth = 0
    for token in clause[1:]:
        if token in ("(", "\\+(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if depth == 0:
            break
        if depth == 1 and (token == "," or arity == 0):
            arity += 1
    return f"{clause[0]}/{arity}"


def term(value: Value) -> str:
    """A finite number, or an atom."""
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
    text = str(value)
    if re.fullmatch(r"[a-z][A-Za-z0-9_]*", text):
        return text
    escaped = re.sub(
        r"[\\'\x01-\x1f\x7f]", lambda m: _ESCAPES.get(m[0], f"\\x{ord(m[0]):x}\\"), text
    )
    return f"'{escaped}'"


def _goal(terms: Terms) -> str:
    return terms[0] if len(terms) == 1 else f"({', '.join(terms)})"


def _too_large_to_compile(model: Model) -> bool:
    rules = [
        [test for condition in model.conditions_of(position) for test in tests_in(condition)]
        for position in range(len(model.rules))
    ]
    values = sum(len(test.values) for tests in rules for test in tests if isinstance(test, OneOf))
    values += sum(len(a.values) + 1 for a in model.attributes) + len(model.target.classes)
    return values + sum((len(tests) + 1) ** 2 for tests in rules) > _COMPILER_ROOM
