"""The item definitions of an export: lists of classes, structures and collections."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rulebridge.formats.dmn.writer.feel import Feel
from rulebridge.formats.writing.writer import claim
from rulebridge.model import ALL, Attribute, Domain, Kind, Model

_BASE = {
    Domain.NUMBER: "number",
    Domain.TEXT: "string",
    Domain.BOOLEAN: "boolean",
    Domain.DATE: "date",
    Domain.ANY: "Any",
}


@dataclass(frozen=True)
class Item:
    id: str
    name: str
    base: str = ""
    description: Sequence[str] = ()
    allowed: str = ""
    #: The type of each member of a structure.
    components: dict[str, str] = field(default_factory=dict)
    is_collection: bool = False


class Types:
    """Each method gives a `typeRef`, and adds the definitions that it needs to `items`."""

    def __init__(self, write: Feel, declarations: Sequence[str]) -> None:
        self._write, self._word = write, write.names.word
        self._taken: set[str] = set()
        self._has_date = False
        main = write.chain.main
        name = "tAnswer" if main.target.is_number else "tClass"
        base = _BASE[main.target.domain]
        self.items = [Item("classes", name, base, declarations, self._allowed(main))]

    def in_table(self, domain: Domain) -> str:
        """Camunda 7 turns what has the type `date` into a date-time, which equals no date."""
        if domain is not Domain.DATE:
            return _BASE[domain]
        if not self._has_date:
            self._has_date = True
            self.items.append(Item("dates", "tDate", "date"))
        return "tDate"

    def of_attribute(self, attribute: Attribute, domain: Domain, id: str) -> str:
        """As `allowedValues`, the listed values would make an engine reject every other."""
        if not attribute.values:
            return _BASE[domain]
        separator = " < " if attribute.kind is Kind.ORDERED else ", "
        listed = self._write.literals(attribute.values, separator)
        return self._add(Item(id, self._name(attribute.name), _BASE[domain], [listed]))

    def of_decision(self, decision: Model, id: str) -> str:
        """Its result: a value or a structure, or under `all` a collection of either."""
        name = decision.name
        if decision is self._write.chain.main:
            type = self.items[0].name
        else:
            type = _BASE[decision.target.domain]
            if allowed := self._allowed(decision):
                type = self._add(Item(f"{id}_type", self._name(name), type, allowed=allowed))
        if decision.outputs:
            components = {self._word[name]: type}
            for number, own in enumerate(decision.gives[1:], start=1):
                output = self.of_attribute(own, own.domain, f"{id}_type{number}")
                components[self._word[own.name]] = output
            type = self._add(Item(f"{id}_row", self._name(name, "_row"), components=components))
        return self.list_of(type, name, f"{id}_list") if decision.policy is ALL else type

    def list_of(self, type: str, name: str, id: str) -> str:
        return self._add(Item(id, self._name(name, "_list"), type, is_collection=True))

    def _allowed(self, decision: Model) -> str:
        if decision.target.is_number:
            return ""
        classes = self._write.literals(decision.target.classes)
        return f"{classes}, null" if decision.may_not_answer else classes

    def _name(self, name: str, ending: str = "") -> str:
        return claim(f"t_{self._word[name]}{ending}", self._taken)

    def _add(self, item: Item) -> str:
        self.items.append(item)
        return item.name
