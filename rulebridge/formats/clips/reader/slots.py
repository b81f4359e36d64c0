"""The slots of the template `case`, and what the file says of their types."""

from dataclasses import dataclass, replace

from rulebridge._support.diagnostics import Span, quote, suggest
from rulebridge.formats.clips.reader import forms
from rulebridge.formats.clips.reader.forms import BLANKS, Form, Item, String, at, slots_in
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.vocabulary import CHECK, MAX_SALIENCE, QUESTIONS, TEMPLATE, name_of
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Attribute, Domain, Kind
from rulebridge.model.formulas import Call, Day, Formula, Reference
from rulebridge.model.retyping import as_domain

_CHECKS = {
    "numberp": Domain.NUMBER,
    "lexemep": Domain.TEXT,
    "is-calendar-day": Domain.DATE,
    "is-boolean": Domain.BOOLEAN,
}
#: With no default, a slot gets the first of these whose type it takes.
_DERIVED: dict[str, Item] = {"SYMBOL": "nil", "STRING": String(""), "INTEGER": 0, "FLOAT": 0.0}
_TEXTS, _NUMBERS = {"SYMBOL", "STRING"}, {"INTEGER", "FLOAT"}
_TYPES = {"LEXEME": _TEXTS, "NUMBER": _NUMBERS, "?VARIABLE": _TEXTS | _NUMBERS}


@dataclass(frozen=True)
class Slot:
    """One of any template."""

    span: Span
    is_multi: bool
    #: What a fact that leaves it out has in it.
    default: list[Item]
    domain: Domain | None
    takes_nil: bool
    #: Whether CLIPS may reject a case that rules would answer.
    bars_values: bool


def slots_of(template: Form) -> dict[str, Slot]:
    slots: dict[str, Slot] = {}
    for form in template[2:]:
        match form:
            case Form(["slot" | "multislot", str(name), *_]) if name not in slots:
                with at(form):
                    slots[name] = _slot(form, slots_in(form[2:]))
            case _:
                place = form if isinstance(form, Form) else template
                raise Refused(place.span, "this is no new slot", "write each once, like (slot age)")
    return slots


def _slot(form: Form, facets: dict[str, list[Item]]) -> Slot:
    default = facets.pop("default", facets.pop("default-dynamic", ["?DERIVE"]))
    named = [str(own) for own in facets.pop("type", ["?VARIABLE"])]
    types = {own for name in named for own in _TYPES.get(name, {name})}
    allowed = [own for limits in facets.values() for own in limits]
    is_boolean = allowed == ["TRUE", "FALSE", *BLANKS]
    is_number = bool(types & _NUMBERS) and named != ["?VARIABLE"]
    is_limited = allowed not in ([], [*BLANKS]) and not is_boolean
    is_narrow = len(types & (_NUMBERS if is_number else _TEXTS)) < 2
    bars = is_limited or is_narrow or default == ["?NONE"]
    if default == ["?DERIVE"] and form.head == "slot":
        usual = next((_DERIVED[own] for own in _DERIVED if own in types), "nil")
        offered = (own for own in allowed if type(own) is type(usual) and own != "?VARIABLE")
        default = [next(offered, usual)]
    elif default in (["?DERIVE"], ["?NONE"]):
        default = ["nil"] if form.head == "slot" else []
    domain = Domain.BOOLEAN if is_boolean else Domain.NUMBER if is_number else None
    return Slot(form.span, form.head == "multislot", default, domain, "SYMBOL" in types, bars)


class Slots:
    def __init__(self, program: Program) -> None:
        template = program.constructs[TEMPLATE]
        self.target, self.all = program.target, slots_of(template)
        #: The attribute of each slot, until `take_result` has taken out those that rules set.
        self.name: dict[str, str] = {}
        #: The types of attributes and of steps: as declared, or else as the first test takes them.
        self.domain: dict[str, Domain | None] = {}
        self.steps: dict[str, Domain | None] = {}
        #: The attributes that the export itself checks or asks for.
        self.inputs: set[str] = set()
        #: The wording of a dialogue's questions, and the values that they offer.
        self.question: dict[str, str] = {}
        self._listed: dict[str, list[Item]] = {}
        target = self.all.get(self.target)
        if target is None or target.default not in ([], ["nil"]) or target.bars_values:
            message = "the target needs a slot that starts as nil, and takes any value"
            raise Refused((target or template).span, message, f"write (slot {self.target})")
        for own, slot in self.all.items():
            # A result with the name of an attribute has a final `%`.
            is_result = own == self.target or (program.is_whole_base and own.endswith("%"))
            if own != "id" and not is_result and not slot.is_multi:
                if (name := name_of(own, self.target)) in self.domain:
                    raise Refused(slot.span, f"there are two slots for {quote(name)}", "delete one")
                self.name[own], self.domain[name] = name, slot.domain
        if check := program.constructs.get(CHECK):
            with at(check):
                self._check(check, program)
        if program.is_interactive and (questions := program.constructs.get(QUESTIONS)):
            for question in questions[2:]:
                with at(question if isinstance(question, Form) else questions):
                    self._question(question)

    def attribute(self, slot: Item) -> str:
        if (name := self.name.get(forms.symbol(slot))) is None:
            help = suggest(slot, self.name, "slots of attributes")
            raise Misfit(f"the template has no attribute with the slot {quote(slot)}", help)
        return name

    def domain_of(self, formula: Formula) -> Domain | None:
        match formula:
            case Reference(name):
                return self.steps.get(name, self.domain.get(name))
            case Call(function, arguments) if function.picks_an_argument:
                return next(filter(None, map(self.domain_of, arguments)), None)
        return Domain.DATE if isinstance(formula, Day) else Domain.NUMBER

    def take_result(self, slot: str) -> None:
        """Rules set this slot, so it is no attribute."""
        if slot == "id" or self.name.get(slot) in self.inputs:
            help = "put the new value in a slot of its own, or change the data before the rules run"
            raise Misfit(f"this changes the input {quote(slot)}, which other rules may see", help)
        if slot in self.name or slot not in self.all:
            del self.domain[self.attribute(slot)], self.name[slot]

    def declared(self, slot: str) -> Attribute:
        name = self.name[slot]
        domain = self.domain[name] or Domain.TEXT
        attribute = Attribute(name, Kind(domain.value))
        values = tuple(as_domain(forms.constant(own), domain) for own in self._listed.get(name, ()))
        return replace(attribute, kind=Kind.NOMINAL, values=values) if values else attribute

    def _check(self, form: Form, program: Program) -> None:
        """`check-types` tells the types. It must stop no row that has them."""
        message = "`check-types` is not as rulebridge wrote it, so answers may differ"
        changed = Misfit(message, "copy it from a fresh export, or delete it")
        match form[2:]:
            case [declared, case, "<-", ["case", *pattern], ["test", test], "=>", _, modify]:
                fields = slots_in(pattern)
            case _:
                raise changed
        state, checks = fields.pop(self.target, None), []
        slots = {str(*own): s for s, own in fields.items() if len(own) == 1 and s in self.all}
        for check in forms.calls(form, "or"):
            match check:
                case ["or", [str(function), str(own)], _] if function in _CHECKS and own in slots:
                    checks.append(["or", [function, own], ["is-missing", own]])
                    for helper in filter(program.is_helper, (function, "is-missing")):
                        program.require(f"deffunction {helper}", form)
                    self._typed(self.attribute(slots[own]), _CHECKS[function])
        if (
            declared != ["declare", ["salience", MAX_SALIENCE]]
            or state != self.all[self.target].default
            or sum(map(forms.is_variable, slots)) < len(fields)
            or test != ["not", ["and", "TRUE", *checks]]
            or form[-2] not in forms.calls(form, "printout")
            or modify != ["modify", case, [self.target, "ERROR"]]
        ):
            raise changed

    def _question(self, form: Item) -> None:
        fields = slots_in(form[1:]) if isinstance(form, Form) and form.head == "question" else {}
        listed, wording = fields.pop("listed", []), fields.pop("text", [])
        match fields, wording:
            case {"attribute": [slot], "kind": [str(kind)], **rest}, [] | [String()] if (
                not rest and kind in _CHECKS.values()
            ):
                name = self.attribute(slot)
                self._typed(name, Domain(kind))
                self._listed[name] = listed
                if wording not in ([], [String("")]):
                    self.question[name] = str(forms.constant(wording[0]))
            case _:
                help = 'write it like (question (attribute age) (kind number) (text "How old?"))'
                raise Misfit("cannot read this question", help)

    def _typed(self, name: str, domain: Domain) -> None:
        if self.domain[name] not in (None, domain):
            message = f"{quote(name)} has the type {domain} here, and {self.domain[name]} above"
            raise Misfit(message, "make them agree")
        self.inputs.add(name)
        self.domain[name] = domain
