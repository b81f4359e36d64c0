"""The names that goals can look up, and the steps that the user's own predicates become."""

import re
from collections.abc import Sequence

from rulebridge._support.diagnostics import Span, free_name, quote, suggest
from rulebridge.formats.prolog.reader.terms import Compound, Term
from rulebridge.formats.prolog.reader.values import (
    Blank,
    Known,
    atom,
    constant,
    domain_given,
    is_atom,
    is_float,
    operand_of,
)
from rulebridge.formats.prolog.reader.ways import Tests, in_turn, joined, plain
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft, Local
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.formulas import Operand, value_of, without_guards
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import NO_NUMBER, SUM, Condition, Domain, Kind, OneOf, Target
from rulebridge.model.formulas import Absent, Formula, Reference
from rulebridge.model.tidy import ALWAYS, tidy

#: The values that a predicate may give, each with its tests. The first whose tests hold counts.
Answers = Sequence[tuple[Tests, Term]]


class Steps:
    def __init__(self, draft: Draft, remarks: Remarks, conclusions: Sequence[str]) -> None:
        self.draft, self.remarks, self.source = draft, remarks, draft.source
        declared = draft.columns.declared.items()
        self.attributes = {name: Known(Reference(name), own.domain) for name, own in declared}
        self._conclusions = set(conclusions)
        #: The conclusions so far. One that never has a value may have None.
        self.concluded: dict[str, Term | None] = {}
        #: The decision that is being read. To its rules and outputs, its name means a column.
        self.current: str | None = None

    def value(self, name: Term) -> Term | None:
        """What value/3 finds under this name."""
        match name:
            case Compound("column", (column,)) if self._conclusions:
                if (text := atom(column)) in self._conclusions and text != self.current:
                    message = f"only the decision {quote(text)} can read the column of that name"
                    raise Misfit(message, "rename the conclusion")
            case _ if (text := atom(name)) in self._conclusions:
                if text == self.current:
                    message = f"this uses the answer of its own decision, {quote(text)}"
                    raise Misfit(message, "write a clause for each of its rules")
                if text not in self.concluded:
                    message = f"{quote(text)} has not been worked out when this is called"
                    raise Misfit(message, "move its conclusion/2 fact above those that use it")
                return self.concluded[text]
        if text not in self.attributes:
            raise Misfit(
                f"the attribute {quote(text)} has no attribute_type/2 fact",
                f"add one if it is new; {suggest(text, self.attributes, 'attributes')}",
            )
        return self.attributes[text]

    def local(self, name: str) -> Local:
        """A name for a step of the user's. It must not take the tags of one of the export's."""
        return Local(free_name(name, self.draft.tagged))

    def of_condition(self, name: str, condition: Condition, clauses: Sequence[Span]) -> Condition:
        """Make a `let` of a helper that is a condition. Return the test of that."""
        step = self.local(name)
        self.draft.define(step, Truth.of(plain(condition)), clauses[0], self._comments(clauses))
        return OneOf(step, (True,))

    def _comments(self, clauses: Sequence[Span]) -> list[str]:
        return [line for span in clauses for line in self.remarks.of(span)]

    def of_values(self, name: str, answers: Answers, clauses: Sequence[Span]) -> Known:
        """Make a `let` or a decision of a predicate that gives a value."""
        values = [unless_blank(value) for _, value in answers]
        present = [value for value in values if value is not None]
        domain = one_domain(present, name)
        operands = [Absent() if value is None else operand_of(value, domain) for value in values]
        conditions = map(joined, in_turn([tests for tests, _ in answers]))
        outcome = Outcome(NO_NUMBER, clauses[0])
        outcomes = (self.draft.giving(operand, outcome) for operand in operands)
        branches = list(map(Branch, conditions, outcomes))
        is_formula = len(answers) == 1 and is_only_a_guard(*answers[0])
        if domain is Domain.NUMBER and present and not is_formula:
            step = self.draft.decision(name, clauses[0])
            step.target = step.target or Target(name, (), Kind.NUMBER)
            step.remarks += self._comments(clauses)
            add_branches(step, branches)
        else:
            self.draft.define(name, branches, clauses[0], self._comments(clauses))
        classes = classes_in(present, domain)
        return Known(Reference(name), domain, is_float(present), classes=classes)

    def of_sum(self, name: str, terms: Sequence[tuple[Condition, Operand]], place: Span) -> Formula:
        """Make a sum of what findall/3 has collected."""
        total = self.draft.decision(self.local(name), place, SUM)
        for condition, term in terms:
            total.rule(condition, Outcome(value_of(term), place))
        return Reference(total.name)

    def first_value(self, name: str, answers: Answers, place: Span) -> Term | None:
        """The first answer, as a term that is missing where there is none. It may need a step."""
        if not answers:
            return None
        tests, value = answers[0]
        if not tests or (len(answers) == 1 and is_only_a_guard(tests, value)):
            return unless_blank(value)
        return self.of_values(self.local(name), answers, [place])


def unless_blank(answer: Term) -> Term | None:
    """The answer, or None for `''`, which means that it is missing."""
    if isinstance(answer, Compound) and is_atom(answer) and not answer.name:
        return None
    return answer.known if isinstance(answer, Blank) else answer


def is_only_a_guard(tests: Tests, value: Term) -> bool:
    """Whether the tests ask only that there is such a value."""
    operand = value.operand if isinstance(value, Known) else None
    known = [operand] if isinstance(operand, Formula) else []
    return without_guards(tidy(joined(tests)), *known) == ALWAYS


def one_domain(values: Sequence[Term], name: str, declared: Domain | None = None) -> Domain:
    if (domain := domain_given(values, declared)) is not None:
        return domain
    for value in values:
        if not isinstance(value, Known):
            constant(value)
    message = f"the values of {quote(name)} are not all of one type"
    raise Misfit(message, "give only numbers, or only atoms")


def classes_in(values: Sequence[Term], domain: Domain) -> tuple[str | bool, ...]:
    """All the atoms that these may be, or none if they are not known."""
    each = [own.classes if isinstance(own, Known) else (operand_of(own, domain),) for own in values]
    labels = (label for own in each for label in own if isinstance(label, str | bool))
    return tuple(dict.fromkeys(labels)) if all(each) else ()


def name_of(variable: Term, otherwise: str) -> str:
    """`total_points` for the variable `TotalPoints`. A letter or two is no name."""
    words = re.findall(r"[A-Z]+[a-z0-9]*|[a-z0-9]+", getattr(variable, "name", ""))
    return "_".join(words).lower() if len("".join(words)) > 2 else otherwise
