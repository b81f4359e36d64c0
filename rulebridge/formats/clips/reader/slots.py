"""The slots of the template `case`, and what the file says of their types."""

from dataclasses import dataclass, replace

from rulebridge._support.diagnostics import Span, quote, suggest
from rulebridge.formats.clips.reader.forms import (
    Form,
    Item,
    String,
    at,
    constant,
    is_variable,
    slots_in,
    symbol,
)
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.vocabulary import CHECK, MAX_SALIENCE, QUESTIONS, TEMPLATE, name_of
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Attribute, Domain, Kind
from rulebridge.model.retyping import as_domain

_CHECKS = {
    "numberp": Domain.NUMBER,
    "lexemep": Domain.TEXT,
    "is-calendar-day": Domain.DATE,
    "is-boolean": Domain.BOOLEAN,
}
#: The types of a facet, as those of atoms.
_TYPES: dict[Item, set[type]] = {
    "SYMBOL": {str},
    "STRING": {String},
    "LEXEME": {str, String},
    "INTEGER": {int},
    "FLOAT": {float},
    "NUMBER": {int, float},
}
#: With no default, a slot gets the first of these whose type it takes.
_DERIVED: tuple[Item, ...] = ("nil", String(""), 0, 0.0)
_BLANKS = {"nil", String("")}


@dataclass(frozen=True)
class Slot:
    """One of any template."""

    span: Span
    is_multi: bool
    facets: dict[str, list[Item]]

    @property
    def types(self) -> set[type]:
        named = [own for own in self.facets.get("type", ()) if own != "?VARIABLE"]
        return set().union(*(_TYPES.get(own, ()) for own in named or _TYPES))

    @property
    def limits(self) -> dict[str, set[Item]]:
        others = ("type", "default", "default-dynamic")
        return {facet: set(own) for facet, own in self.facets.items() if facet not in others}

    @property
    def default(self) -> list[Item]:
        """What a fact that leaves it out has in it."""
        stated = self.facets.get("default", self.facets.get("default-dynamic", ["?DERIVE"]))
        if stated not in (["?DERIVE"], ["?NONE"]):
            return stated
        if self.is_multi or stated == ["?NONE"]:
            return [] if self.is_multi else ["nil"]
        usual = next((own for own in _DERIVED if type(own) in self.types), "nil")
        offered = (item for facet in self.limits for item in self.facets[facet])
        return [next((o for o in offered if type(o) is type(usual) and not is_variable(o)), usual)]

    @property
    def domain(self) -> Domain | None:
        if self.limits.get("allowed-values") == {"TRUE", "FALSE", *_BLANKS}:
            return Domain.BOOLEAN
        is_typed = self.facets.get("type", ["?VARIABLE"]) != ["?VARIABLE"]
        return Domain.NUMBER if is_typed and self.types & {int, float} else None

    @property
    def bars_values(self) -> bool:
        """Whether CLIPS may reject a case that rules would answer."""
        if self.facets.get("default") == ["?NONE"]:
            return True
        is_whole = self.types & {int, float} if self.domain else self.types & {str, String}
        is_listed = self.limits not in ({}, {"allowed-lexemes": _BLANKS})
        return len(is_whole) == 1 or (is_listed and self.domain is not Domain.BOOLEAN)


def slots_of(template: Form) -> dict[str, Slot]:
    slots: dict[str, Slot] = {}
    for form in template[2:]:
        with at(form if isinstance(form, Form) else template):
            match form:
                case Form(["slot" | "multislot" | "field" | "multifield" as kind, name, *facets]):
                    slot = Slot(form.span, str(kind).startswith("multi"), slots_in(facets))
                case _:
                    raise Misfit("this is not a slot", "write it like (slot age)")
            limits = (own for facet, own in slot.facets.items() if not facet.startswith("default"))
            if any(isinstance(item, Form) for own in limits for item in own):
                raise Misfit("cannot read the limits on this slot", "take them out")
            if slots.setdefault(symbol(name), slot) is not slot:
                raise Misfit(f"there are two slots for {quote(name)}", "delete one")
    return slots


class Slots:
    def __init__(self, program: Program) -> None:
        template = program.constructs[TEMPLATE]
        self.target, self.all = program.target, slots_of(template)
        #: The attribute of each slot, until `take_result` has taken out those that rules set.
        self.name: dict[str, str] = {}
        #: As the code or a tag declares it, or else as the first test takes it.
        self.domain: dict[str, Domain] = {}
        #: The attributes that the export itself checks or asks for.
        self.inputs: set[str] = set()
        #: The wording of a dialogue's questions.
        self.question: dict[str, str] = {}
        self._listed: dict[str, list[Item]] = {}
        self._check_target(template)
        names = set()
        for own, slot in self.all.items():
            # A result with the name of an attribute has a final `%`.
            is_result = own == self.target or (program.is_whole_base and own.endswith("%"))
            if own != "id" and not is_result and not slot.is_multi:
                self.name[own] = name = name_of(own, self.target)
                if name in names:
                    raise Refused(slot.span, f"there are two slots for {quote(name)}", "delete one")
                names.add(name)
                if slot.domain:
                    self.domain[name] = slot.domain
        if check := program.constructs.get(CHECK):
            with at(check):
                program.require("deffunction is-missing", check)
                self._check(check, program)
        if program.is_interactive and (questions := program.constructs.get(QUESTIONS)):
            for question in questions[2:]:
                with at(question if isinstance(question, Form) else questions):
                    self._question(question)

    def _check_target(self, template: Form) -> None:
        if (slot := self.all.get(self.target)) is None:
            raise Refused(template.span, f"this lacks the slot {quote(self.target)}", "add it")
        if slot.default not in ([], ["nil"]) or slot.limits or not slot.types >= {str, String}:
            message = "the target's slot must start as nil, and take any value"
            raise Refused(slot.span, message, f"write (slot {self.target})")

    def attribute(self, slot: Item) -> str:
        if (name := self.name.get(symbol(slot))) is None:
            help = suggest(slot, self.name, "slots of attributes")
            raise Misfit(f"the template has no attribute with the slot {quote(slot)}", help)
        return name

    def take_result(self, slot: str) -> None:
        """Rules set this slot, so it is no attribute."""
        if slot == "id" or self.name.get(slot) in self.inputs:
            help = "put the new value in a slot of its own, or change the data before the rules run"
            raise Misfit(f"this changes the input {quote(slot)}, which other rules may see", help)
        if slot in self.name:
            self.domain.pop(self.name.pop(slot), None)

    def declared(self) -> list[tuple[Attribute, Span]]:
        return [(self._declared(name), self.all[slot].span) for slot, name in self.name.items()]

    def _declared(self, name: str) -> Attribute:
        domain = self.domain.get(name, Domain.TEXT)
        attribute = Attribute(name, Kind(domain.value))
        values = tuple(as_domain(constant(value), domain) for value in self._listed.get(name, ()))
        return replace(attribute, kind=Kind.NOMINAL, values=values) if values else attribute

    def _check(self, form: Form, program: Program) -> None:
        """`check-types` tells the types. It must stop no row that has them."""
        changed = Misfit(
            "`check-types` is not as rulebridge wrote it, so answers may differ",
            "copy it from a fresh export, or delete it",
        )
        match form[2:]:
            case [
                ["declare", ["salience", salience]],
                case,
                "<-",
                ["case", *pattern],
                ["test", ["not", ["and", "TRUE", *checks]]],
                "=>",
                ["printout", "t", *words],
                ["modify", same, [target, "ERROR"]],
            ] if (salience, same, target) == (MAX_SALIENCE, case, self.target):
                fields = _fields(pattern)
            case _:
                raise changed
        state = fields.pop(self.target, None)
        slots = {own[0]: s for s, own in fields.items() if len(own) == 1 and is_variable(own[0])}
        if (
            state != self.all[self.target].default
            or len(slots) < len(fields)
            or any(isinstance(w, Form) for w in words)
        ):
            raise changed
        if not all(slot in self.all for slot in fields):
            raise changed
        for check in checks:
            match check:
                case ["or", [str(test), str(own)], ["is-missing", same]] if (
                    test in _CHECKS and own == same and own in slots
                ):
                    if test.startswith("is-"):
                        program.require(f"deffunction {test}", form)
                    self._typed(self.attribute(slots[own]), _CHECKS[test])
                case _:
                    raise changed

    def _question(self, form: Item) -> None:
        fields = _fields(form[1:]) if isinstance(form, Form) and form.head == "question" else {}
        wording = fields.pop("text", [])
        match fields:
            case {"attribute": [slot], "kind": [str(kind)], **rest} if (
                set(rest) <= {"listed"} and kind in _CHECKS.values()
            ):
                name = self.attribute(slot)
                self._typed(name, Domain(kind))
                self._listed[name] = fields.get("listed", [])
                self._worded(name, wording)
            case _:
                help = "write it like (question (attribute age) (kind number))"
                raise Misfit("cannot read this question", help)

    def _worded(self, name: str, wording: list[Item]) -> None:
        match wording:
            case [String(text)] if text:
                self.question[name] = text
            case [_, *_]:
                help = 'write it like (text "How old are you?")'
                raise Misfit("cannot read the text of this question", help)

    def _typed(self, name: str, domain: Domain) -> None:
        self.inputs.add(name)
        if self.domain.setdefault(name, domain) is not domain:
            message = f"{quote(name)} has the type {domain} here, and {self.domain[name]} above"
            raise Misfit(message, "make them agree")


def _fields(forms: list[Item]) -> dict[str, list[Item]]:
    """`(a 1 2) (b 3)` by name. They may hold no calls."""
    fields = {
        form.head: form[1:]
        for form in forms
        if isinstance(form, Form) and not any(isinstance(item, Form) for item in form)
    }
    if len(fields) < len(forms):
        raise Misfit("a part of this is repeated, or is not plain", "write it as in a fresh export")
    return fields
