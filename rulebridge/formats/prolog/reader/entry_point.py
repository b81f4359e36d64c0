"""A classify/2 that the user has edited, and the further results that the rules give beside it."""

from collections.abc import Sequence

from rulebridge._support.diagnostics import RulebridgeError, Span, free_name, quote
from rulebridge.formats.prolog.reader.calls import RESULT
from rulebridge.formats.prolog.reader.goals import Solver
from rulebridge.formats.prolog.reader.program import Program
from rulebridge.formats.prolog.reader.rules import Firing
from rulebridge.formats.prolog.reader.steps import Answers, Steps, name_of, one_domain, unless_blank
from rulebridge.formats.prolog.reader.terms import Compound, Term, Variable, subterms
from rulebridge.formats.prolog.reader.unification import Unifier
from rulebridge.formats.prolog.reader.values import CASE, Opaque, operand_of, string_as_atom
from rulebridge.formats.prolog.reader.ways import Way
from rulebridge.formats.reading.formulas import value_of
from rulebridge.formats.reading.helpers import Helper
from rulebridge.formats.reading.source import Misfit

_ROW = Opaque("the row")


def require_first_rule_decides(program: Program, steps: Steps, edited: Helper) -> None:
    """Solve classify/2 as if no rule fired, then one, then two. It cannot look at their values."""
    for firing in range(3):
        expected = [((), _argument(0, 2))] if firing else []
        try:
            is_right = _answers(program, steps, firing, edited.span) == expected
        except (RulebridgeError, Misfit):
            is_right = False
        if not is_right:
            raise program.source.error(
                edited.span,
                f"{quote(edited.name)} is not as rulebridge wrote it, and classify/2 may not "
                "give just the class of the first rule that fires",
                "let it only print, or pass on further arguments of the rules; put tests in a rule",
            )


def _argument(rule: int, position: int) -> Term:
    return Opaque(f"argument {position + 1} of rule {rule + 1}")


def _answers(program: Program, steps: Steps, firing: int, place: Span) -> Answers:
    """What classify/2 gives where so many rules fire."""
    unifier = Unifier(program.source, place)

    def row_case(arguments: Sequence[Term], way: Way) -> list[Way]:
        return unifier.each(arguments, [_ROW, CASE], way)

    def rules(arguments: Sequence[Term], way: Way) -> list[Way]:
        name, case, *results = arguments
        variables = [name, *results]
        are_free = all(isinstance(own, Variable) and variables.count(own) == 1 for own in variables)
        if case != CASE or not are_free:
            raise Misfit("this asks for only some of the rules", "pass it unbound variables")
        ways = []
        for rule in range(firing):
            values = [_argument(rule, position) for position in range(len(arguments))]
            ways += unifier.each(variables, [values[0], *values[2:]], way)
        return ways

    calls = Solver(program, steps).calls
    calls.makes_steps = False
    calls.provided = {f"{program.prefix}row_case/2": row_case, program.rules: rules}
    return calls.answers(f"{program.prefix}classify/2", [_ROW, RESULT])


def add_outputs(program: Program, steps: Steps, found: Sequence[Firing], target: str) -> None:
    """Make an output of each argument that the rules have after their class."""
    taken = {target, *steps.attributes}
    for index in range(len(found[0].further) if found else 0):
        name = free_name(_output_name(program, index), taken)
        taken.add(name)
        terms = (firing.further[index] for firing in found)
        values = [
            None if isinstance(own, Variable) else unless_blank(string_as_atom(own))
            for own in terms
        ]
        try:
            domain = one_domain([own for own in values if own is not None], name)
        except Misfit:
            message = f"{quote(name)} is left out, as it is not a plain value of one type"
            program.source.note_once(found[0].span, message)
            continue
        for firing, value in zip(found, values, strict=True):
            if value is not None:
                firing.outputs += ((name, value_of(operand_of(value, domain))),)


def _output_name(program: Program, index: int) -> str:
    """That of a variable which a call of the rules has in this place."""
    goals = (goal for own in program.entries.values() for entry in own for goal in entry.goals)
    parts = (part for goal in goals for part in subterms(goal) if isinstance(part, Compound))
    arguments = (part.args[3 + index] for part in parts if part.indicator == program.rules)
    names = (name_of(own, "") for own in arguments if isinstance(own, Variable))
    return next(filter(None, names), "result")
