"""The goals of one step of a rule base, whose rules may hold formulas.

A formula becomes goals that bind its variables and fail where it is missing, and then an
expression for `is/2` or a comparison.
"""

from collections.abc import Mapping, Sequence
from itertools import count

from rulebridge.formats.prolog.writer.goals import ORDER
from rulebridge.formats.prolog.writer.prefix import Fenced
from rulebridge.formats.writing.writer import Terms, pascal_case, variables
from rulebridge.model import (
    Attribute,
    Chain,
    Compare,
    Domain,
    Has,
    Inline,
    Kind,
    Let,
    Missing,
    Model,
    OneOf,
    Op,
    Relation,
    TextTest,
    Value,
)
from rulebridge.model.derived import Predicate, TextMatch, written_names
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
    domain_of_formula,
    inner_formulas,
    scaled_rounding,
)

#: The helper predicate for each function that `is/2` lacks, or works out otherwise.
_HELPERS = {
    Function.MIN: "least",
    Function.MAX: "greatest",
    Function.FLOOR: "floored",
    Function.ROUND: "rounded",
    Function.DAYS: "days",
    Function.YEARS: "years",
}
#: By `sub_atom/5`, with how many characters may stand before and after the text.
_TEXT_TESTS = {
    TextMatch.STARTS: "sub_atom({}, 0, _, _, {})",
    TextMatch.ENDS: "sub_atom({}, _, _, 0, {})",
    TextMatch.CONTAINS: "once(sub_atom({}, _, _, _, {}))",
}


class Scope:
    """The names of one step, and the variables that stand for them."""

    def __init__(self, chain: Chain, step: Let | Model, needs: set[str]) -> None:
        self.chain = chain
        #: The helpers that the file needs so far.
        self.needs = needs
        is_graded = isinstance(step, Model) and step.policy.is_graded
        reserved = {"Case", "Score"} if is_graded else {"Case"}
        self.variable = variables(written_names(step.uses), pascal_case, reserved)
        self._taken = {*reserved, *self.variable.values()}

    def fresh(self, name: str) -> str:
        stem = variables([name], pascal_case, ())[name]
        numbered = (f"{stem}{number}" for number in count(2))
        variable = (
            next(v for v in numbered if v not in self._taken) if stem in self._taken else stem
        )
        self._taken.add(variable)
        return variable


class _InScope(Fenced):
    def __init__(self, model: Model, scope: Scope) -> None:
        self.model, self._formulas = model, {}
        self.scope, self.variable = scope, scope.variable

    def attribute_term(self, name: str) -> str:
        chain = self.scope.chain
        is_shadowed = name not in chain.giver and chain.key(name) in chain.giver
        return f"column({self.literal(name)})" if is_shadowed else self.literal(name)


class Formulas(_InScope):
    """Every number is a float, so that Prolog never works in integers."""

    def __init__(self, model: Model, scope: Scope) -> None:
        super().__init__(model, scope)
        self._attributes: Mapping[str, Attribute] = scope.chain.attribute
        self._results: dict[Call, str] = {}

    def number(self, value: float) -> str:
        return self.literal(float(value))

    def spelt(self, formula: Formula) -> str:
        if (
            not isinstance(formula, Call)
            or formula.function is Function.ABS
            or _has_digits(formula)
        ):
            return super().spelt(formula)
        if formula not in self._results:
            self._results[formula] = self.scope.fresh(_HELPERS.get(formula.function, "known"))
        return self._results[formula]

    def is_number(self, formula: Formula) -> bool:
        return domain_of_formula(formula, self._attributes) is Domain.NUMBER

    def goals(self, formula: Formula) -> Terms:
        """What must hold before the formula's expression is used."""
        if isinstance(formula, Reference):
            return [self.lookup(formula.attribute)]
        if isinstance(formula, Call) and _has_digits(formula):
            return self.goals(scaled_rounding(formula))
        if isinstance(formula, Call) and formula.function is Function.IF_MISSING:
            first, other = formula.arguments
            result = self.formula(formula)
            then = f"{self.branch(self.present(first))}\n->  {self._binding(result, first)}"
            return [f"(   {then}\n;   {self.branch(self.assigned(result, other))}\n)"]
        goals = [goal for inner in inner_formulas(formula) for goal in self.goals(inner)]
        if isinstance(formula, Operation) and formula.operator is Operator.DIVIDE:
            divisors = (d for d in formula.operands[1:] if not (isinstance(d, Number) and d.value))
            goals += [f"{self.formula(divisor)} =\\= 0" for divisor in divisors]
        elif isinstance(formula, Call) and formula.function in _HELPERS:
            helper = _HELPERS[formula.function]
            self.scope.needs.add(helper)
            arguments = ", ".join(map(self.formula, formula.arguments))
            arguments = f"[{arguments}]" if formula.function.picks_an_argument else arguments
            goals.append(f"{helper}({arguments}, {self.formula(formula)})")
        return distinct(goals)

    def present(self, formula: Formula) -> Terms:
        """Goals that hold where the formula is not missing. Infinite operands can make it NaN."""
        if isinstance(formula, Reference):
            return self.goals(formula)
        return [*self.goals(formula), f"defined({self.formula(formula)})"]

    def assigned(self, variable: str, formula: Formula) -> Terms:
        return [*self.goals(formula), self._binding(variable, formula)]

    def _binding(self, variable: str, formula: Formula) -> str:
        code = self.formula(formula)
        return (
            f"{variable} {'is' if self.is_number(formula) and not code.isalnum() else '='} {code}"
        )

    def holds(self, predicate: Predicate, truth: bool) -> Terms:
        """Goals that hold where the predicate has this truth value."""
        if isinstance(predicate, Relation):
            op = predicate.op if truth else predicate.op.negated
            return self.related(predicate.left, op, predicate.right)
        name, negation = predicate.attribute, "" if truth else "\\+ "
        if isinstance(predicate, Has):
            self.scope.needs.add("has")
            item = self.constant(predicate.value, self._attributes[name])
            return [f"{negation}has(Case, {self.literal(name)}, {item})"]
        assert isinstance(predicate, TextTest)
        test = _TEXT_TESTS[predicate.match].format(
            self.variable[name], self.literal(predicate.text)
        )
        return [self.lookup(name), negation + test]

    def related(self, left: Formula, op: Op, right: Formula) -> Terms:
        if not self.is_number(left):
            sign = {Op.EQ: "==", Op.NE: "\\=="}.get(op) or f"@{ORDER[op]}"
        else:
            sign = {Op.EQ: "=:=", Op.NE: "=\\="}.get(op) or ORDER[op]
        # This is the one comparison that NaN passes.
        prepared = self.present if sign == "=\\=" else self.goals
        test = f"{self.formula(left)} {sign} {self.formula(right)}"
        return distinct([*prepared(left), *prepared(right), test])

    def constant(self, value: Value, attribute: Attribute) -> str:
        """A value of a target or an output. A listed number keeps its spelling."""
        if attribute.kind is Kind.NUMBER:
            assert isinstance(value, int | float)
            return self.number(value)
        return self.literal(value)

    def branch(self, goals: Sequence[str]) -> str:
        """Goals as a part of an if-then-else."""
        return self.indented(",\n".join(goals))


class Tests(_InScope):
    """The conditions of a flat model. A formula is spelt out where a rule tests it."""

    def __init__(self, model: Model, formulas: Formulas) -> None:
        super().__init__(model, formulas.scope)
        self._in_rules = formulas

    def compare(self, test: Compare) -> Terms:
        if not isinstance(test.attribute, Inline):
            return super().compare(test)
        formula, write = _formula_of(test.attribute), self._in_rules
        order = ("" if write.is_number(formula) else "@") + ORDER[test.op]
        return [
            *write.goals(formula),
            f"{write.formula(formula)} {order} {self.literal(test.value)}",
        ]

    def one_of(self, test: OneOf) -> Terms:
        if not isinstance(test.attribute, Inline):
            return super().one_of(test)
        formula, write = test.attribute.definition, self._in_rules
        if isinstance(formula, Predicate):
            return write.holds(formula, bool(test.values[0]))
        goals = write.present(formula) if test.negated else write.goals(formula)
        return [*goals, self.membership(write.formula(formula), test, write.is_number(formula))]

    def missing(self, test: Missing) -> Terms:
        if not isinstance(test.attribute, Inline):
            return super().missing(test)
        definition, write = test.attribute.definition, self._in_rules
        if isinstance(definition, Predicate):
            known = self.any_of([write.holds(definition, truth) for truth in (True, False)])
        else:
            goals = [*write.goals(definition), f"defined({write.formula(definition)})"]
            known = f"once(( {', '.join(goals)} ))"
        return [known if test.negated else f"\\+ {known}"]


def distinct(goals: Sequence[str]) -> Terms:
    """A goal that has held once need not be called again."""
    return list(dict.fromkeys(goals))


def _has_digits(call: Call) -> bool:
    return call.function is Function.ROUND and len(call.arguments) > 1


def _formula_of(name: Inline) -> Formula:
    assert isinstance(name.definition, Formula)
    return name.definition
