"""Further results that the user has added to a classifier: predicates from a row to a value.

    decide(Row, fee, Fee) :- row_case(Row, Case), ...
    reason(Row, Text) :- classify(Row, _, Rule), rule_text(Rule, Text).

One that asks for the class or the rule becomes an output, and any other a step of its own. A fixed
text for each class is only advice, and is passed over.
"""

from collections.abc import Iterator, Sequence

from rulebridge._support.diagnostics import Span, free_name, quote
from rulebridge.formats.prolog.reader.calls import RESULT
from rulebridge.formats.prolog.reader.goals import Solver
from rulebridge.formats.prolog.reader.program import Program
from rulebridge.formats.prolog.reader.rules import Firing, with_output
from rulebridge.formats.prolog.reader.steps import Answers, name_of
from rulebridge.formats.prolog.reader.terms import Compound, Term, Variable, subterms
from rulebridge.formats.prolog.reader.unification import Unifier
from rulebridge.formats.prolog.reader.values import PASSED, ROW, atom, is_atom, shape, unquoted
from rulebridge.formats.prolog.reader.ways import Way, are_exclusive
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Attribute, Kind
from rulebridge.model.tidy import ALWAYS

_ENTRY_POINTS = ("classify/2", "classify/3", "row_case/2")


class Results:
    def __init__(self, program: Program, solver: Solver, found: list[Firing], target: str) -> None:
        self._program, self._calls, self._steps = program, solver.calls, solver.steps
        #: The rules, with the outputs so far.
        self.found = found
        self._taken = {target, *solver.steps.attributes}
        #: The rule that is supposed to decide.
        self._deciding: Firing | None = None
        #: Whether a goal has asked for the class, and for the rule's name too.
        self._asks_class = self._asks_rule = False

    def read(self) -> None:
        """What cannot be read changes no class, and so is passed over."""
        for arity in (2, 3):
            self._calls.provided[f"{self._program.prefix}classify/{arity}"] = self._classify
        for name, indicator, arguments, place in list(self._candidates()):
            name = free_name(name, self._taken)
            try:
                with self._calls.trying():
                    self._add(name, indicator, arguments, place)
            except (Misfit, Refused) as error:
                cause = error.message if isinstance(error, Refused) else error.args[0]
                self._steps.note(place, f"{quote(name)} is not read as a further result: {cause}")
            else:
                self._taken.add(name)
                self._steps.note(place, f"{quote(indicator)} is read as the result {quote(name)}")
            self._steps.commit()

    def _candidates(self) -> Iterator[tuple[str, str, list[Term], Span]]:
        """Each result's name, its predicate, the arguments that ask for it, and its place."""
        program = self._program
        for indicator, entries in program.entries.items():
            if program.helper(indicator) == "decide/3":
                for name, entry in {atom(own.head.args[1]): own for own in entries}.items():
                    yield name, indicator, [ROW, entry.head.args[1], RESULT], entry.span
            elif indicator not in program.used and len((head := entries[0].head).args) > 1:
                goals = (part for goal in entries[0].goals for part in subterms(goal))
                if any(self._takes_row(goal, head.args[0]) for goal in goals):
                    between = [Variable(PASSED, n) for n in range(1, len(head.args) - 1)]
                    name = name_of(head.args[-1], head.name) if between else head.name
                    yield name, indicator, [ROW, *between, RESULT], entries[0].span

    def _takes_row(self, goal: Term, row: Term) -> bool:
        if not isinstance(goal, Compound) or not isinstance(row, Variable):
            return False
        return self._program.helper(goal.indicator) in _ENTRY_POINTS and goal.args[0] == row

    def _classify(self, arguments: Sequence[Term], way: Way) -> list[Way]:
        """Stand in for classify/2 and classify/3."""
        if arguments[0] != ROW:
            raise Misfit("this classifies another row", "")
        self._asks_class = True
        self._asks_rule |= len(arguments) == 3
        if (rule := self._deciding) is None:
            return []
        answer = [rule.answer, rule.name][: len(arguments) - 1]
        return Unifier(self._steps, rule.span).each(arguments[1:], answer, way)

    def _answers(self, indicator: str, arguments: Sequence[Term], rule: Firing | None) -> Answers:
        self._deciding = rule
        self._calls.forget(about=ROW)
        answers = self._calls.answers(indicator, arguments, counted=True)
        if not are_exclusive([tests for tests, _ in answers]):
            raise Misfit("it may give several values for one row", "")
        return [(tests, unquoted(value)) for tests, value in answers]

    def _add(self, name: str, indicator: str, arguments: Sequence[Term], place: Span) -> None:
        """Read the predicate for a row in which no rule fires, and then once for each rule."""
        self._asks_class = self._asks_rule = False
        unanswered = self._answers(indicator, arguments, None)
        if not self._asks_class and unanswered:
            clauses = [entry.span for entry in self._program.clauses(indicator, arguments)]
            self._steps.of_values(self._steps.local(name), unanswered, [place, *clauses])
            return
        if unanswered and not any(rule.condition == ALWAYS for rule in self.found):
            raise Misfit("it has a value even where no rule fires", "")
        values = [
            self._steps.first_value(
                f"{name}_part", self._answers(indicator, arguments, rule), place
            )
            for rule in self.found
        ]
        pairs = zip(values, self.found, strict=True)
        if all(v is None or shape(v) in (shape(own.answer), shape(own.name)) for v, own in pairs):
            raise Misfit("it gives no more than the class or the rule", "")
        is_fixed = all(value is None or is_atom(value) for value in values)
        if is_fixed and not self._asks_rule and self._program.helper(indicator) is None:
            raise Misfit("it only looks up a text for the class", "")
        self.found, domain = with_output(self.found, name, values, None)
        self._steps.draft.outputs[name] = Attribute(name, Kind(domain.value))
