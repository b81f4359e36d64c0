"""A production in outline: what it matches, and what it can do."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise

from rulebridge.formats.clips.reader import forms
from rulebridge.formats.clips.reader.effects import Does, Survey
from rulebridge.formats.clips.reader.forms import Form, Item, at, is_variable, slots_in, walk
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.scope import Caveat
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import FIRST

_NUMERIC = {"<", "<=", ">", ">=", "=", "<>", "+", "-", "*", "/", "div", "mod", "round", "integer"}


class Stage(Enum):
    """When a pattern matches a case, by what it asks of the slot for the answer."""

    ANY = auto()
    UNANSWERED = auto()
    #: On the copy that is being scored.
    PENDING = auto()
    ANSWERED = auto()
    UNKNOWN = auto()


class Production:
    def __init__(self, program: Program, survey: Survey, form: Form) -> None:
        self.form, self.name, self._program = form, str(form[1]), program
        #: The relation of each variable that holds a fact, and those of all its patterns.
        self.addresses: dict[str, str] = {}
        self.relations: set[str] = set()
        #: The slots of the pattern for the case. With `or`, there may be several.
        self.cases: list[dict[str, list[Item]]] = []
        self.salience: Item = 0
        with at(form):
            if "=>" not in form[2:]:
                raise Misfit("this rule has no `=>`", "check its brackets")
            if forms.calls(form, "return"):
                raise Misfit("`return` in a rule stops the run", "put the other actions in an `if`")
            arrow = form.index("=>", 2)
            self.elements, self.actions = form[2:arrow], form[arrow + 1 :]
            match self.elements:
                case [["declare", *properties], *elements]:
                    saliences = slots_in(properties).get("salience", [0])
                    self.salience = saliences[0] if len(saliences) == 1 else "nil"
                    self.elements = elements
            tests = list(self._outline(self.elements, survey))
        stages = set(map(self._stage, self.cases)) or {Stage.ANY}
        self.stage = stages.pop() if len(stages) == 1 else Stage.UNKNOWN
        self.effects = survey.of([self.salience, *tests, *self.actions], form, self.addresses)
        if len(own := self.calls(*set(Does) - {Does.PRINT})) == 1 and len(own[0]) == 2:
            # Whether it first looks if its one fact is there already makes no difference.
            self.elements = [item for item in self.elements if item != ["not", own[0][1]]]
        #: The relations that it asserts, and the slots of the case that it sets.
        self.asserts = dict.fromkeys(own.name for own in self.effects if own.does is Does.ASSERT)
        self.sets = dict.fromkeys(own.name for own in self.effects if own.does is Does.SET)
        self.is_deciding = bool(self.calls(Does.ANSWER)) or program.target in self.sets

    def calls(self, *kinds: Does, on: str | None = None) -> list[Form]:
        """Those that have one of these kinds of effect, on anything or `on` one name."""
        return [own.call for own in self.effects if own.does in kinds and on in (None, own.name)]

    def tests(self, constraint: Sequence[Item]) -> bool:
        """Whether the left side asks anything of a slot that has this constraint."""
        if len(constraint) != 1 or not is_variable(constraint[0]):
            return True
        variable = str(constraint[0]).lstrip("$")
        uses = sum(item in (variable, f"${variable}") for item in walk(Form(self.elements)))
        return variable != "?" and uses > 1

    def risks(self) -> Iterator[Caveat]:
        """The errors by which it could stop the run, for a rule that is not worked out."""
        inner = [item for item in walk(self.form) if isinstance(item, Form)]
        guarded = [own[-1] for own in inner if own.head in ("numberp", "is-number")]
        for form in (own for own in inner if own.head in _NUMERIC):
            variables = [own for own in form if is_variable(own) and not forms.is_global(own)]
            if any(own not in guarded for own in variables):
                yield Caveat.UNGUARDED
            if form.head in ("/", "div", "mod") and not isinstance(form[-1], int | float):
                yield Caveat.ZERO

    def _outline(self, elements: Sequence[Item], survey: Survey) -> Iterator[Item]:
        """Take note of the patterns among some conditional elements. Yield their expressions."""
        for address, element in addressed(elements):
            if element.head == "test":
                yield from element[1:]
            elif element.head == "declare":
                raise Misfit("`declare` stands after a pattern", "put it first")
            elif element.head in ("and", "or", "logical", "not", "exists", "forall"):
                known = len(self.cases)
                yield from self._outline(element[1:], survey)
                if element.head in ("not", "exists", "forall"):
                    del self.cases[known:]
            else:
                relation, key = self._program.relation(element), f"deftemplate {element.head}"
                self.relations.add(relation)
                if address:
                    self.addresses[address] = relation
                if key in self._program.constructs:
                    self._program.require(key, self.form)
                if relation == "case":
                    self.cases.append(slots_in(element[1:]))
                yield from survey.fields(element)

    def _stage(self, case: dict[str, list[Item]]) -> Stage:
        program = self._program
        if program.is_whole_base and case.get("is-decided") == ["TRUE"]:
            return Stage.ANSWERED
        if program.target not in case or not self.tests(case[program.target]):
            return Stage.ANY
        items = without_variable(case[program.target])
        if items in (["nil"], [], ["PENDING"]):
            return Stage.PENDING if "PENDING" in items else Stage.UNANSWERED
        barred = [item for before, item in pairwise(items) if before == "~" and "|" not in items]
        if "nil" in barred and ("PENDING" in barred or program.policy is FIRST):
            return Stage.ANSWERED
        others = ("nil", "PENDING", "~", "&")
        if any(isinstance(item, Form) or is_variable(item) or item in others for item in items):
            return Stage.UNKNOWN
        return Stage.ANSWERED


def addressed(elements: Sequence[Item]) -> Iterator[tuple[str | None, Form]]:
    """Each conditional element, with the variable that `<-` binds to its fact."""
    start = 0
    while start < len(elements):
        match elements[start : start + 3]:
            case [Form() as element, *_] if element.head:
                yield None, element
                start += 1
            case [str(variable), "<-", Form() as element] if is_variable(variable) and element.head:
                yield variable, element
                start += 3
            case _:
                raise Misfit("cannot read the left side of this rule", "check its brackets")


def without_variable(constraint: Sequence[Item]) -> list[Item]:
    """`?x&nil` and `?x&:(eq ?x nil)` as `nil`, and likewise `~nil`."""
    match constraint:
        case [variable, "&", ":", ["eq" | "neq" as test, same, value]] if variable == same:
            return [value] if test == "eq" else ["~", value]
        case [variable, "&", *rest] if is_variable(variable):
            return rest
    return list(constraint)
