"""An import passes the same checks as rule text: it is printed, and parsed again."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rulebridge._support.diagnostics import RuleTextError
from rulebridge.formats.reading.source import Place, Source
from rulebridge.formats.tags import is_aim, is_expectation, is_probability, read_declarations
from rulebridge.language import parse_model, print_model
from rulebridge.language.printer import Statement, print_statement
from rulebridge.model import Aim, Decision, Expectation, Let, Model, Probability


@dataclass(frozen=True, slots=True)
class _TaggedCase(Expectation):
    """An `@expect` tag. It may name any step, so it is read last, with the whole model."""

    text: str = ""
    place: Place = None


@dataclass(frozen=True, slots=True)
class _TaggedAim(Aim):
    """An `@aim` tag. It names classes and columns, so it is read last too."""

    text: str = ""
    place: Place = None


@dataclass(frozen=True, slots=True)
class _TaggedProbability(Probability):
    """A `@probability` tag, whose formula names steps."""

    text: str = ""
    place: Place = None


def declared_in(source: Source, comments: Iterable[tuple[Place, str]]) -> Model:
    """What the tags among some comment lines declare."""
    comments = list(comments)
    text, starts = read_declarations([line for _, line in comments])
    try:
        declared = parse_model(text, rules_needed=False)
    except RuleTextError as error:
        raise _relocated(source, error, starts, [place for place, _ in comments]) from None
    cases = ((line.strip()[1:], place) for place, line in comments if is_expectation(line))
    aims = (_TaggedAim(text=line.strip()[1:], place=at) for at, line in comments if is_aim(line))

    formulas = ((line.strip()[1:], place) for place, line in comments if is_probability(line))

    def with_texts(decision: Decision) -> Decision:
        own = (
            _TaggedCase(e.label, (), e.comments, (), *next(cases)) for e in decision.expectations
        )
        if line := decision.probability:
            line = _TaggedProbability(line.label, line.argument, *next(formulas))
        return replace(
            decision, expectations=tuple(own), probability=line, aim=decision.aim and next(aims)
        )

    steps = tuple(step if isinstance(step, Let) else with_texts(step) for step in declared.steps)
    return Model.of(with_texts(declared.main), attributes=declared.attributes, steps=steps)


def checked(source: Source, model: Model, places: Mapping[int, Place]) -> Model:
    """`places` says where in the user's file a statement comes from, by its `id`."""
    found: list[Place] = []

    def statement(node: Statement) -> str:
        if isinstance(node, _TaggedCase | _TaggedAim | _TaggedProbability):
            found.append(node.place)
            return node.text
        found.append(places.get(id(node)))
        return print_statement(node, model)

    text = print_model(model, statement)
    try:
        # The file has said which words are text, so none of them is in doubt.
        return replace(parse_model(text), bare_words=())
    except RuleTextError as error:
        # The printer gives each statement a line of its own.
        starts, offset = [], 0
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                starts.append(offset)
            offset += len(line) + 1
        raise _relocated(source, error, starts, found) from None


def _relocated(
    source: Source, error: RuleTextError, starts: Sequence[int], places: Sequence[Place]
) -> Exception:
    """Report a mistake in generated rule text at its place in the user's file."""

    def place(start: int) -> Place:
        return places[min(bisect_right(starts, start), len(places)) - 1]

    first = min(error.diagnostics, key=lambda mistake: place(mistake.span.start) is None)
    return source.error(place(first.span.start), first.message, first.help, first.code)
