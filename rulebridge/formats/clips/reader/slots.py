"""The slots of the template `case`, and what the file says of their types."""

from dataclasses import replace

from rulebridge._support.diagnostics import Span, quote, suggest
from rulebridge.formats.clips.reader.forms import Form, Item, String, constant, is_variable, symbol
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.vocabulary import CHECK, MAX_SALIENCE, QUESTIONS, TEMPLATE, name_of
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import Attribute, Domain, Kind
from rulebridge.model.retyping import as_domain

_CHECKS = {
    "numberp": Domain.NUMBER,
    "lexemep": Domain.TEXT,
    "is-calendar-day": Domain.DATE,
    "is-boolean": Domain.BOOLEAN,
}
_NUMBERS = {"NUMBER", "INTEGER", "FLOAT"}
_TYPES = {*_NUMBERS, "SYMBOL", "STRING", "LEXEME"}
#: The types that take every value of a kind, and every blank.
_WHOLE_TYPES: tuple[set[str], ...] = (set(), {"LEXEME"}, {"NUMBER", "LEXEME"})
_BLANKS = {"nil", String("")}


class Slots:
    def __init__(self, program: Program, target: str) -> None:
        self.target = target
        #: The attribute of each slot.
        self.name: dict[str, str] = {}
        self.span: dict[str, Span] = {}
        #: As the code or a tag declares it, or else as the first test takes it.
        self.domain: dict[str, Domain] = {}
        self._listed: dict[str, list[Item]] = {}
        #: The wording of a dialogue's questions.
        self.question: dict[str, str] = {}
        self._all: set[str] = set()
        source, template = program.source, program.constructs[TEMPLATE]
        for slot in template[2:]:
            with source.at((slot if isinstance(slot, Form) else template).span):
                self._slot(slot, source)
        if target not in self._all:
            raise source.error(template.span, f"this lacks the slot {quote(target)}", "add it")
        if check := program.constructs.get(CHECK):
            program.require("deffunction is-missing", check)
            with source.at(check.span):
                self._check(check, program)
        if questions := program.constructs.get(QUESTIONS):
            for question in questions[2:]:
                with source.at((question if isinstance(question, Form) else questions).span):
                    self._question(question)

    def attribute(self, slot: Item) -> str:
        if (name := self.name.get(symbol(slot))) is None:
            help = suggest(slot, self.name, "slots of attributes")
            raise Misfit(f"the template has no attribute with the slot {quote(slot)}", help)
        return name

    def __contains__(self, slot: Item) -> bool:
        return isinstance(slot, str) and slot in self._all

    def declared(self, name: str, domain: Domain) -> Attribute:
        attribute = Attribute(name, Kind(domain.value))
        values = tuple(as_domain(constant(value), domain) for value in self._listed.get(name, ()))
        return replace(attribute, kind=Kind.NOMINAL, values=values) if values else attribute

    def _slot(self, form: Item, source: Source) -> None:
        if not isinstance(form, Form) or form.head != "slot" or len(form) < 2:
            raise Misfit("only a single slot can be an attribute", "write it like (slot age)")
        slot, facets = symbol(form[1]), _fields(form[2:])
        name, domain = name_of(slot, self.target), _domain(facets)
        is_attribute = slot not in ("id", self.target)
        if slot in self._all or (is_attribute and name in self.span):
            raise Misfit(f"there are two slots for {quote(name)}", "delete one")
        if slot == self.target and set(facets) - {"default"}:
            raise Misfit("the target's slot must take any value", f"write (slot {slot})")
        self._all.add(slot)
        if is_attribute:
            self.name[slot], self.span[name] = name, form.span
            if domain:
                self.domain[name] = domain
            if set(facets.get("type", ())) not in _WHOLE_TYPES:
                message = f"the type of the slot {quote(slot)} bars values that the rules take"
                source.caveat(form.span, message)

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
        if state != ["nil"] or len(slots) < len(fields) or any(isinstance(w, Form) for w in words):
            raise changed
        if not all(slot in self for slot in fields):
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


def _domain(facets: dict[str, list[Item]]) -> Domain | None:
    """A slot that is left out of a case must be nil, or its value would not be missing."""
    limits = {facet: set(own) for facet, own in facets.items() if facet not in ("type", "default")}
    types = set(facets.get("type", ["SYMBOL"]))
    default = facets.get("default", None if limits else ["nil"])
    if default != ["nil"] or not types & {"SYMBOL", "LEXEME"}:
        help = "give it (default nil), and let any (type ...) include SYMBOL"
        raise Misfit("a case that leaves this slot out does not get nil in it", help)
    if limits == {"allowed-values": {"TRUE", "FALSE", *_BLANKS}}:
        return Domain.BOOLEAN
    if limits not in ({}, {"allowed-lexemes": _BLANKS}) or types - _TYPES:
        raise Misfit("cannot read the limits on this slot", "take them out")
    return Domain.NUMBER if types & _NUMBERS else None
