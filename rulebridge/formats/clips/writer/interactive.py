"""Conditions that can also say what they still need, and what they are in words.

A dialogue must weigh a rule before its attributes are known, and CLIPS cannot look into the
left side of a production. So these stand on the right side, as calls of the file's own functions.
"""

import math
from collections.abc import Sequence

from rulebridge.formats.clips.writer.productions import Clips
from rulebridge.formats.writing.writer import Clause, Terms
from rulebridge.model import Compare, Domain, Gap, Missing, Normal, OneOf, Term

#: Before each term of a rule but the first.
_LINE = "\n" + " " * 9


class InteractiveClips(Clips):
    never = "(any-of)"

    def compare(self, test: Compare) -> Terms:
        return self._holds(test.attribute, f"{test.op} {self.literal(test.value)}")

    def one_of(self, test: OneOf) -> Terms:
        word = "on" if self.model.tested[test.attribute] is Domain.DATE else "in"
        values = self.literals(test.values, " ")
        return self._holds(test.attribute, f"{'not-' if test.negated else ''}{word} {values}")

    def missing(self, test: Missing) -> Terms:
        return self._holds(test.attribute, "present" if test.negated else "missing")

    def all_of(self, terms: Terms, space: str = " ") -> str:
        return terms[0] if len(terms) == 1 else f"(all-of{space}{space.join(terms)})"

    def any_of(self, choices: Sequence[Terms]) -> str:
        return f"(any-of {' '.join(map(self.all_of, choices))})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        weighed = (f"{_LINE}   {weight} {self.all_of(terms)}" for weight, terms in members)
        return f"(at-least {needed}{''.join(weighed)})"

    def condition(self, clause: Clause) -> str:
        """The last argument of `try-rule`."""
        if clause.graded is None:
            return self.all_of(clause.terms, _LINE) if clause.terms else "(no-other-rule)"
        members = self.costs(clause.graded)
        if required := self.required(clause.graded):
            members.insert(0, f"(required {self.all_of(required)})")
        lines = "".join(_LINE + member for member in members)
        threshold = clause.graded.threshold
        return f"(like {threshold.numerator} {threshold.denominator}{lines})"

    def cost(self, term: Term) -> str:
        gap = term.cases[0][1]
        if not isinstance(gap, Gap):
            return super().cost(term)
        ends = (end for interval in gap.intervals for end in interval)
        ranges = " ".join(self.literal(end) if math.isfinite(end) else "open" for end in ends)
        slot, widest = self.slot[gap.attribute], self.literal(gap.widest)
        return f"(near {gap.weight} ?case {slot} {widest} {ranges})"

    def case_terms(self, condition: Normal) -> Terms:
        return self.terms(condition)

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        if len(cases) == 1:
            return f"(trait {otherwise} {self.all_of(cases[0][0])})"
        steps = (f"{_LINE}   {cost} {self.all_of(terms)}" for terms, cost in cases)
        return f"(graded {otherwise}{''.join(steps)})"

    def _holds(self, name: str, test: str) -> Terms:
        return [f"(holds ?case {self.slot[name]} {test})"]
