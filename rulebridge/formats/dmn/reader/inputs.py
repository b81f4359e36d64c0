"""The variables of a DMN file, as attributes with their own names and types."""

import re
from collections.abc import Iterable
from dataclasses import replace

from rulebridge._support.diagnostics import quote, suggest
from rulebridge._support.xmltree import Element
from rulebridge.formats import tags
from rulebridge.formats.dmn.reader.feel import STRING, literals
from rulebridge.formats.dmn.vocabulary import feel_name
from rulebridge.formats.reading.source import Misfit
from rulebridge.formats.reading.xml_file import XmlFile, lines_of
from rulebridge.model import Attribute, Comments, Domain, Kind, Value, domain_of

_DOMAINS = {
    **dict.fromkeys(["number", "integer", "long", "double"], Domain.NUMBER),
    "string": Domain.TEXT,
    "boolean": Domain.BOOLEAN,
    "date": Domain.DATE,
}
#: A string, perhaps unfinished, or a `<` that stands between two levels.
_STRING_OR_LESS = re.compile(rf"({STRING.pattern}?)|(?<=\s)<(?=\s)")


class Inputs:
    def __init__(self, file: XmlFile) -> None:
        self.file = file
        self._items = {item.get("name"): item for item in file.root.findall("itemDefinition")}
        for item in self._items.values():
            lines = description(item)
            if any(map(tags.is_declaration, lines)):
                file.declare((item, line) for line in lines)
        self._declared = file.draft.columns.declared
        self._tagged = list(self._declared)
        #: The attribute of each variable, and the domain of each attribute that has one so far.
        self.attributes: dict[str, str] = {}
        self.domains: dict[str, Domain] = {}
        #: For each attribute, the unary tests outside which an engine takes no value.
        self.limits: dict[str, list[Element]] = {}
        for node in file.root.findall("inputData"):
            self._add_input(node)

    def _add_input(self, node: Element) -> None:
        variable = " ".join(node.get("name").split())
        # An export respells a name that FEEL cannot have, and keeps it in the label or a tag.
        name = original(variable, [node.get("label")])
        if name is None and variable not in self._tagged:
            name = original(variable, self._tagged)
        table = self.file.source.columns
        is_taken = name in self.attributes.values()
        if name is None or is_taken or (variable in table and name not in table):
            name = variable
        self.attributes[variable] = name
        self._add_type(name, node.find("variable") or node)
        comments = (*self.file.take_comments(node), *description(node))
        if comments and name in self._declared:
            self._declared[name] = replace(self._declared[name], comments=Comments(comments))

    def add_column(self, variable: str, column: Element, expression: Element) -> None:
        """Some tools give a table its variables without any inputData."""
        name = self.attributes.setdefault(variable, variable)
        type, _ = self.resolved(expression)
        if type not in ("Any", "any", *_DOMAINS):
            message = f"{quote(variable)} has the type {quote(type)}, which rules do not have"
            raise self.file.error(expression, message, "use number, string, boolean or date")
        self._add_type(name, expression, column.findall("inputValues"))

    def resolved(self, typed: Element) -> tuple[str, list[Element]]:
        """The base type, and the item definitions that lead to it."""
        name = typed.get("typeRef").strip() or "Any"
        chain: list[Element] = []
        while True:
            # In DMN 1.1 a type has a prefix, as in `feel:string`.
            name = name.rpartition(":")[2]
            item = self._items.get(name)
            if item is None or item in chain:
                return name, chain
            if item.get("isCollection") == "true" or not item.find("typeRef"):
                return name, chain
            chain.append(item)
            name = item.findtext("typeRef").strip()

    def allowed(self, typed: Element) -> list[Element]:
        chain = self.resolved(typed)[1]
        kinds = ("allowedValues", "typeConstraint")
        return [tests for item in chain for kind in kinds for tests in item.findall(kind)]

    def _add_type(self, name: str, typed: Element, listed: Iterable[Element] = ()) -> None:
        type, chain = self.resolved(typed)
        limits = [x for x in (*listed, *self.allowed(typed)) if x.findtext("text").strip("- \n")]
        for tests in limits:
            self.limits.setdefault(name, []).append(tests)
            self.file.caveat(
                tests,
                "an engine may fail on a value outside those that the file allows for an input, "
                "where the rules answer",
            )
        if type in ("integer", "long"):
            self.file.caveat(typed, f"an input of the type {quote(type)} takes no fraction")
        if (domain := _DOMAINS.get(type)) is None:
            return
        if self.domains.setdefault(name, domain) is not domain:
            message = f"{quote(name)} is a {self.domains[name]} elsewhere, and a {domain} here"
            raise self.file.error(typed, message, "give it one type")
        attribute = self._declared.get(name) or self.file.source.columns.get(name)
        if attribute is None or attribute.domain is not domain:
            attribute = Attribute(name, Kind(domain.value))
        # Our export lists values in a description, with `<` between levels.
        texts = [item.findtext("description") for item in chain]
        for text in (*texts, *(tests.findtext("text") for tests in limits)):
            commas = _STRING_OR_LESS.sub(lambda found: found[1] or ",", text)
            values = tuple(dict.fromkeys(literals(commas)))
            if {domain_of(value) for value in values} == {domain}:
                kind = Kind.NOMINAL if commas == text or len(values) < 2 else Kind.ORDERED
                attribute = replace(attribute, kind=kind, values=values, range=None)
                break
        self._declared[name] = attribute

    def compared(self, variable: str, value: Value | None) -> str:
        """The attribute of a variable that is compared with this value."""
        if (name := self.attributes.get(variable)) is None:
            help = suggest(variable, self.attributes, "inputs")
            raise Misfit(f"there is no input {quote(variable)}", help)
        if value is not None:
            domain = domain_of(value)
            own = self.domains.setdefault(name, domain)
            if own is not domain:
                message = (
                    f"{quote(name)} is of the type {own}, and {quote(value)} of the type {domain}"
                )
                raise Misfit(message, "correct the value, or the input's type")
        return name


def original(variable: str, names: Iterable[str]) -> str | None:
    """The name, if any, that an export turns into this variable."""
    for name in filter(None, names):
        spelt = feel_name(name)
        # Underscores are added where two names would be spelt alike.
        if variable.startswith(spelt) and not variable.removeprefix(spelt).strip("_"):
            return name
    return None


def description(element: Element) -> list[str]:
    found = element.find("description")
    return lines_of(found.text) if found and found.text.strip() else []
