"""A production in outline: what it matches, and what it can do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from rulebridge.formats.clips.reader.effects import Effects, Survey
from rulebridge.formats.clips.reader.forms import (
    Form,
    Item,
    at,
    head_of,
    is_variable,
    slots_in,
    walk,
)
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.vocabulary import MAX_SALIENCE
from rulebridge.formats.reading.source import Misfit, Refused

SALIENCES = f"declare a salience from -{MAX_SALIENCE} to {MAX_SALIENCE}"
_GROUPS = {"and", "or", "logical", "not", "exists", "forall"}


class Stage(Enum):
    """When a pattern matches a case, by what it asks of the slot for the answer."""

    ANY = auto()
    UNANSWERED = auto()
    #: On the copy that is being scored.
    PENDING = auto()
    #: Once the slot is not nil, which takes in that copy.
    FILLED = auto()
    ANSWERED = auto()
    UNKNOWN = auto()


@dataclass(eq=False)
class Production:
    form: Form
    elements: Sequence[Item]
    actions: Sequence[Item]
    salience: Item = 0
    description: str | None = None
    effects: Effects = field(default_factory=Effects)
    #: The relation of each variable that holds a fact.
    addresses: dict[str, str] = field(default_factory=dict)
    #: Those of all its patterns.
    relations: set[str] = field(default_factory=set)
    #: The slots of the pattern for the case. With `or`, there may be several.
    cases: list[dict[str, list[Item]]] = field(default_factory=list)
    stage: Stage = Stage.ANY

    @property
    def name(self) -> str:
        return str(self.form[1])

    @property
    def is_reaction(self) -> bool:
        return self.stage in (Stage.FILLED, Stage.ANSWERED)

    def matches_by_id(self, relation: str) -> bool:
        """Whether the facts of a relation that it matches can only be those of its own case."""
        ids = [case["id"][0] for case in self.cases if case.get("id") not in (None, [], ["?"])]
        parts = (item for own in self.elements if isinstance(own, Form) for item in walk(own))
        patterns = [item for item in parts if isinstance(item, Form) and item.head == relation]
        return all(len(own) == 1 or any(item in ids for item in walk(own)) for own in patterns)

    def tests(self, constraint: Sequence[Item]) -> bool:
        """Whether the left side asks anything of a slot that has this constraint."""
        if len(constraint) != 1 or not is_variable(constraint[0]):
            return True
        variable = str(constraint[0]).lstrip("$")
        items = (item for own in self.elements if isinstance(own, Form) for item in walk(own))
        return variable != "?" and sum(item in (variable, f"${variable}") for item in items) > 1


def outline(program: Program, survey: Survey, form: Form) -> Production:
    with at(form):
        if "=>" not in form[2:]:
            raise Misfit("this rule has no `=>`", "check its brackets")
        arrow = form.index("=>", 2)
        rule = Production(form, form[2:arrow], form[arrow + 1 :])
        rule.description = program.descriptions.get(f"defrule {rule.name}")
        match rule.elements:
            case [["declare", *properties], *rest]:
                declared = slots_in(properties)
                saliences = declared.pop("salience", [0])
                if len(saliences) != 1 or declared.keys() - {"auto-focus"}:
                    raise Misfit("cannot read what this rule declares", SALIENCES)
                rule.salience, rule.elements = saliences[0], rest
        tests = list(_note_patterns(rule, rule.elements, program, survey, is_matched=True))
        stages = {_stage(rule, case, program) for case in rule.cases} or {Stage.ANY}
    rule.stage = stages.pop() if len(stages) == 1 else Stage.UNKNOWN
    rule.effects = survey.of([rule.salience, *tests, *rule.actions], form, rule.addresses)
    if rule.effects.returns:
        message = "`return` in a rule takes the focus from its module, which stops the run"
        raise Refused(rule.effects.returns.span, message, "put the other actions in an `if`")
    return rule


def _note_patterns(
    rule: Production, elements: Sequence[Item], program: Program, survey: Survey, is_matched: bool
) -> Iterator[Item]:
    """Add the patterns among some conditional elements to a rule. Yield their expressions."""
    has_case = False
    for address, element in addressed(elements):
        if element.head == "test":
            yield from element[1:]
        elif element.head in _GROUPS:
            branches = [[*own] for own in grouped(element[1:])] if element.head == "or" else None
            is_inner_matched = (
                is_matched and not has_case and element.head in ("and", "or", "logical")
            )
            for own in branches or [element[1:]]:
                yield from _note_patterns(rule, own, program, survey, is_inner_matched)
        else:
            relation, key = survey.relation(element), f"deftemplate {element.head}"
            rule.relations.add(relation)
            if address:
                rule.addresses[address] = relation
            if key not in program.constructs:
                yield from element[1:]
                continue
            program.require(key, rule.form)
            with at(element):
                slots = slots_in(element[1:])
            if relation == "case" and is_matched and not has_case:
                rule.cases.append(slots)
                has_case = True
            yield from (item for own in slots.values() for item in own)


def addressed(elements: Sequence[Item]) -> Iterator[tuple[str | None, Form]]:
    """Each conditional element, with the variable that `<-` binds to its fact."""
    for group in grouped(elements):
        match group:
            case [Form() as element] if head_of(element):
                yield None, element
            case [str(variable), "<-", Form() as element] if is_variable(variable):
                yield variable, element
            case _:
                raise Misfit("cannot read the left side of this rule", "check its brackets")


def grouped(elements: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Keep each conditional element together with the `?fact <-` before it."""
    start = 0
    for end, item in enumerate(elements, start=1):
        if isinstance(item, Form) or end == len(elements):
            yield elements[start:end]
            start = end


def without_variable(constraint: Sequence[Item]) -> list[Item]:
    """`?x&nil` and `?x&:(eq ?x nil)` as `nil`, and likewise `~nil`."""
    match constraint:
        case [variable, "&", ":", ["eq" | "neq" as test, same, value]] if variable == same:
            return [value] if test == "eq" else ["~", value]
        case [variable, "&", *rest] if is_variable(variable):
            return rest
    return list(constraint)


def _stage(rule: Production, case: dict[str, list[Item]], program: Program) -> Stage:
    if program.is_whole_base and case.get("is-decided") == ["TRUE"]:
        return Stage.ANSWERED
    if program.target not in case or not rule.tests(case[program.target]):
        return Stage.ANY
    match items := without_variable(case[program.target]):
        case ["nil"] | []:
            return Stage.UNANSWERED
        case ["PENDING"]:
            return Stage.PENDING
    pairs = list(pairwise(items))
    if "|" not in items and ("~", "nil") in pairs:
        return Stage.ANSWERED if ("~", "PENDING") in pairs else Stage.FILLED
    others = ("nil", "PENDING", "~", "&")
    if any(isinstance(item, Form) or is_variable(item) or item in others for item in items):
        return Stage.UNKNOWN
    return Stage.ANSWERED
