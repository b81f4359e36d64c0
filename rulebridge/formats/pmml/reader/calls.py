"""Taking apart the arithmetic of our own export, which must keep the form that it was given."""

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.fields import type_of
from rulebridge.formats.pmml.reader.predicates import Predicates
from rulebridge.formats.pmml.reader.schema import content
from rulebridge.formats.pmml.reader.values import parsed


class Calls:
    def __init__(self, predicates: Predicates) -> None:
        self.predicates, self.fields, self.file = predicates, predicates.fields, predicates.file

    def unexpected(self, element: Element, expected: str) -> RulebridgeError:
        return self.file.error(
            element,
            f"this {element.tag} is no part of a vote or a similarity: expected {expected}",
            "write it like its neighbours, or make this change in the rules and export them again",
        )

    def is_call(self, element: Element, function: str) -> bool:
        if element.attributes != {"function": function}:
            return False
        if function in self.fields.functions or function.startswith(("add", "relative")):
            self.predicates.verify(element)
        return True

    def arguments(self, element: Element, function: str, count: int) -> list[Element]:
        if not self.is_call(element, function) or len(found := content(element)) != count:
            raise self.unexpected(element, f"`{function}` with {count} arguments")
        return found

    def terms(self, element: Element, function: str) -> list[Element]:
        """The arguments of a function that is left out where it would have only one."""
        return content(element) if self.is_call(element, function) else [element]

    def constant(self, element: Element) -> float:
        plain = element.tag == "Constant" and element.attributes in ({}, {"dataType": "double"})
        value = parsed(element.text, "double") if plain else None
        if not isinstance(value, int | float):
            raise self.unexpected(element, "a Constant of the type `double`")
        return value

    def whole(self, element: Element, least: int) -> int:
        if (value := self.constant(element)) % 1 or value < least:
            raise self.unexpected(element, f"a whole number, {least} or more")
        return int(value)

    def reference(self, element: Element) -> str:
        if element.tag != "FieldRef" or list(element.attributes) != ["field"]:
            raise self.unexpected(element, "a plain FieldRef")
        return element.get("field")

    def referred(self, element: Element) -> Element:
        self.reference(element)
        return self.derived(element, "double")

    def derived(self, user: Element, type: str) -> Element:
        field = self.fields.find(user.get("field"), user)
        if field.tag != "DerivedField" or type_of(field) != type:
            raise self.unexpected(user, f"the name of a DerivedField of the type `{type}`")
        return field
