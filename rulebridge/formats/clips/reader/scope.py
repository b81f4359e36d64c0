"""The variables of one rule, and the attributes and constants that its tests name."""

from collections.abc import Iterable
from enum import Enum

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.clips.reader.forms import Form, Item, constant, is_variable
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.slots import Slots
from rulebridge.formats.reading.expert import Nesting
from rulebridge.formats.reading.expert.constants import cell
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Domain, Value, domain_of


class Note(Enum):
    UNGUARDED = (
        "a test on a number has no is-number guard, so CLIPS raises an error on nil. "
        "The imported test fails there instead"
    )
    STRICT = (
        'a test here tells a symbol from a string, 1 from 1.0, "" or NaN from nil, or a day from '
        "a time on it. The imported test takes them as equal"
    )
    NAN = "`numberp` lets NaN through, which rules take for missing; `is-number` does not"
    PRINTS = "what a rule prints is left out"


#: For each note, the rules that it applies to, by name.
Notes = dict[Note, dict[str, Span]]


class Scope:
    def __init__(self, program: Program, slots: Slots, notes: Notes, rule: Form) -> None:
        self.program, self.slots, self._notes, self._rule = program, slots, notes, rule
        self.nesting = Nesting(program.source)
        #: The slot of each variable.
        self.variables: dict[str, str] = {}
        #: The variable that holds the fact.
        self.case: str | None = None

    def note(self, note: Note) -> None:
        self._notes.setdefault(note, {})[str(self._rule[1])] = self._rule.span

    def require(self, function: str) -> None:
        self.program.require(f"deffunction {function}", self._rule)

    def bind(self, variable: str, slot: str) -> None:
        if variable == self.case or variable in self.variables:
            message = f"{quote(variable)} is used for two slots, which compares them"
            raise Misfit(message, "give each slot its own variable")
        self.variables[variable] = slot

    def held(self, item: Item, domain: Domain | None = None) -> str:
        """The attribute whose value a variable has."""
        if not isinstance(item, str) or not is_variable(item):
            help = "bind the slot to a variable, and compare that with a constant"
            raise Misfit("this does not test one attribute against a constant", help)
        if item not in self.variables:
            help = f"bind it in the pattern before this test, like (SLOT {item})"
            raise Misfit(f"{quote(item)} is not bound to a slot", help)
        return self.typed(self.slots.attribute(self.variables[item]), domain)

    def looked_up(self, case: Item, slot: Item) -> str:
        self.require_case(case)
        return self.slots.attribute(slot)

    def require_case(self, item: Item) -> None:
        if item != self.case:
            help = "write `?case <-` before the pattern, and pass ?case here"
            raise Misfit("this is not given the rule's case", help)

    def typed(self, name: str, domain: Domain | None) -> str:
        """Settle an attribute's type, or check it against the one that it has. Returns `name`."""
        if domain and (own := self.slots.domain.setdefault(name, domain)) is not domain:
            message = f"this test is for the type {domain}, and {quote(name)} has the type {own}"
            raise Misfit(message, "check the slot, or test it as the other rules do")
        return name

    def values(self, name: str, items: Iterable[Item]) -> tuple[Value, ...]:
        """Without the empty string, which counts as missing."""
        constants = [constant(item) for item in items]
        if "" in constants:
            self.note(Note.STRICT)
        values = []
        for each in constants:
            if each != "":
                domain = self.slots.domain.setdefault(name, domain_of(each))
                values.append(cell(name, domain, each))
        return tuple(values)
