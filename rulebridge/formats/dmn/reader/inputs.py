"""The variables of a DMN file, as attributes with their own names and types."""

import re
from collections.abc import Iterable
from dataclasses import replace

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats import tags
from rulebridge.formats.dmn.reader.feel import STRING, literals, one_space
from rulebridge.formats.dmn.vocabulary import feel_name
from rulebridge.formats.reading.xml_file import XmlFile, lines_of
from rulebridge.model import Attribute, Comments, Domain, Kind, domain_of

DOMAINS = {
    **dict.fromkeys(["number", "integer", "long", "double"], Domain.NUMBER),
    **dict.fromkeys(["date", "dateTime", "date and time"], Domain.DATE),
    "string": Domain.TEXT,
    "boolean": Domain.BOOLEAN,
}
ONLY_THE_DAY = "rules keep only the day of a date and time, and answer as the file does at midnight"
#: FEEL's other types. Any further name, such as that of an imported type, tells nothing.
_OTHER_TYPES = re.compile("time|list|context|function|range|.*[dD]uration")
#: A string, or a `<` that stands between two levels.
_STRING_OR_LESS = re.compile(rf"({STRING.pattern})|(?<=\s)<(?=\s)")


class Inputs:
    """An input becomes an attribute once it is used. A part of one is named as in `loan.amount`."""

    def __init__(self, file: XmlFile) -> None:
        self.file = file
        #: Whether rulebridge wrote the file, which may have been edited since.
        self.is_export = is_export(file.root)
        self._items = {item.get("name"): item for item in file.root.findall("itemDefinition")}
        if tagged := _tagged_in(file.root):
            file.declare((holder, line) for holder in tagged for line in description(holder))
        self._declared = file.draft.columns.declared
        self._tagged = list(self._declared)
        #: The inputData of each variable.
        self.nodes = {variable_of(node): node for node in file.root.findall("inputData")}
        #: Camunda's inputData have no variable. They only decorate the diagram.
        self.variables = {name for name, node in self.nodes.items() if node.find("variable")}
        #: The attribute of each variable in use.
        self._attributes: dict[str, str] = {}
        #: For each attribute: the element that types it, and its domain if it has one so far.
        self._typed: dict[str, Element | None] = {}
        self.domains: dict[str, Domain] = {}
        #: The attributes that take no fraction.
        self.whole: set[str] = set()
        #: Those that have a time of day as well.
        self.timestamps: set[str] = set()
        #: For each attribute, the unary tests outside which an engine takes no value.
        self.limits: dict[str, list[Element]] = {}

    def __contains__(self, attribute: str) -> bool:
        return attribute in self._typed

    def attribute(self, variable: str) -> str:
        """The variable need not have an inputData."""
        if variable in self._attributes:
            return self._attributes[variable]
        node = self.nodes.get(variable)
        name = self._attributes[variable] = self._original(variable, node)
        self._add(name, node and (node.find("variable") or node))
        comments = (*self.file.take_comments(node), *description(node)) if node else ()
        if comments and name in self._declared:
            self._declared[name] = replace(self._declared[name], comments=Comments(comments))
        return name

    def own_name(self, element: Element) -> str:
        """That of a decision or an output. An export keeps it in the label."""
        labels = [element.get("label")] if self.is_export else []
        return original(variable_of(element), labels) or variable_of(element)

    def _original(self, variable: str, node: Element | None) -> str:
        """An export respells a name that FEEL cannot have, and keeps it in the label or a tag."""
        if node is None or not self.is_export:
            return variable
        name = original(variable, [node.get("label")])
        if name is None and variable not in self._tagged:
            name = original(variable, self._tagged)
        table = self.file.source.columns
        if name is None or name in self or (variable in table and name not in table):
            return variable
        return variable if name != variable and name in self.nodes else name

    def components(self, typed: Element | None) -> dict[str, Element]:
        chain = self.resolved(typed)[1] if typed else []
        found = (part for item in chain for part in item.findall("itemComponent"))
        return {variable_of(part): part for part in found}

    def parts(self, attribute: str) -> dict[str, Element]:
        return self.components(self._typed[attribute])

    def part(self, attribute: str, member: str) -> str:
        if (name := f"{attribute}.{member}") not in self:
            self._add(name, self.parts(attribute).get(member))
        return name

    def other_type(self, attribute: str) -> str | None:
        """Its type, if rules do not have that."""
        typed = self._typed[attribute]
        type = self.resolved(typed)[0] if typed else "Any"
        return type if _OTHER_TYPES.fullmatch(type) else None

    def _add(self, name: str, typed: Element | None) -> None:
        self._typed[name] = typed
        if typed and not self.other_type(name):
            self._add_type(name, typed, self.allowed(typed))

    def add_column(self, name: str, column: Element, expression: Element) -> None:
        """Some tools type a variable only in the columns of tables."""
        type, typed = self.resolved(expression)[0], self._typed[name]
        if _OTHER_TYPES.fullmatch(type):
            message = f"{quote(name)} has the type {quote(type)}, which rules do not have"
            raise self.file.error(expression, message, "use number, string, boolean or date")
        is_typed = typed is not None and self.resolved(typed)[0] in DOMAINS
        limits = [*_stated(column.findall("inputValues")), *self.allowed(expression)]
        self._add_type(name, typed if typed and is_typed else expression, limits)

    def resolved(self, typed: Element) -> tuple[str, list[Element]]:
        """The base type, and the item definitions that lead to it."""
        chain = [typed] if typed.tag == "itemComponent" else []
        name = typed.findtext("typeRef") if chain else typed.get("typeRef")
        while True:
            if chain and chain[-1].get("isCollection") == "true":
                return "list", chain
            if chain and chain[-1].find("itemComponent"):
                return "context", chain
            # In DMN 1.1 a type has a prefix, as in `feel:string`.
            name = re.split("[:}]", name.strip())[-1]
            item = self._items.get(name)
            if item is None or item in chain:
                # Camunda takes `Integer` for `integer`.
                return name.lower() if name.lower() in DOMAINS else name, chain
            chain.append(item)
            name = item.findtext("typeRef")

    def allowed(self, typed: Element) -> list[Element]:
        chain = self.resolved(typed)[1]
        kinds = ("allowedValues", "typeConstraint")
        return _stated(tests for item in chain for kind in kinds for tests in item.findall(kind))

    def _add_type(self, name: str, typed: Element, limits: list[Element]) -> None:
        type, chain = self.resolved(typed)
        for tests in limits:
            self.limits.setdefault(name, []).append(tests)
            self.file.caveat(
                tests,
                "an engine may fail on a value outside those that the file allows for an input, "
                "where the rules answer",
            )
        if type in ("integer", "long"):
            self.whole.add(name)
            self.file.caveat(typed, f"an input of the type {quote(type)} takes no fraction")
        if type in ("dateTime", "date and time"):
            self.timestamps.add(name)
            self.file.caveat(typed, ONLY_THE_DAY)
        if (domain := DOMAINS.get(type)) is None:
            return
        if self.domains.setdefault(name, domain) is not domain:
            message = f"{quote(name)} is a {self.domains[name]} elsewhere, and a {domain} here"
            raise self.file.error(typed, message, "give it one type")
        attribute = self._declared.get(name) or self.file.source.columns.get(name)
        if attribute is None or attribute.domain is not domain:
            attribute = Attribute(name, Kind(domain.value))
        # Our export lists values in a description, with `<` between levels.
        texts = [item.findtext("description") for item in chain]
        for text in (*texts, *(tests.findtext("text") for tests in self.limits.get(name, ()))):
            commas = _STRING_OR_LESS.sub(lambda found: found[1] or ",", text)
            values = tuple(dict.fromkeys(literals(commas)))
            if {domain_of(value) for value in values} == {domain}:
                kind = Kind.NOMINAL if commas == text or len(values) < 2 else Kind.ORDERED
                attribute = replace(attribute, kind=kind, values=values, range=None)
                break
        self._declared[name] = attribute


def _stated(limits: Iterable[Element]) -> list[Element]:
    return [tests for tests in limits if tests.findtext("text").strip("- \t\r\n")]


def original(variable: str, names: Iterable[str]) -> str | None:
    """The name, if any, that an export turns into this variable."""
    for name in filter(None, names):
        spelt = feel_name(name)
        # Underscores are added where two names would be spelt alike.
        if variable.startswith(spelt) and not variable.removeprefix(spelt).strip("_"):
            return name
    return None


def variable_of(element: Element) -> str:
    return one_space(element.get("name"))


def is_export(root: Element) -> bool:
    """A modeller replaces the exporter, and a user may choose another namespace."""
    is_ours = root.get("namespace").startswith("urn:rulebridge:")
    return is_ours or root.get("exporter") == "rulebridge" or bool(_tagged_in(root))


def _tagged_in(root: Element) -> list[Element]:
    return list(filter(has_tags, [*root.findall("itemDefinition"), *root.findall("decision")]))


def has_tags(element: Element) -> bool:
    return any(map(tags.is_declaration, description(element)))


def description(element: Element) -> list[str]:
    found = element.find("description")
    return lines_of(found.text) if found and found.text.strip() else []
