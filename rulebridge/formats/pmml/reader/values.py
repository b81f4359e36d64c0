"""Constants, arrays and intervals, and tests on fields of the type `float`."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.reading.float32 import float32, float32_cut
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import Compare, Condition, Domain, Missing, OneOf, Op, Value, canonical
from rulebridge.model.scalars import parse_truth_or_digit
from rulebridge.model.tidy import both, either, negation
from rulebridge.model.value_set import SimpleTest

DOMAINS = {
    "string": Domain.TEXT,
    "integer": Domain.NUMBER,
    "float": Domain.NUMBER,
    "double": Domain.NUMBER,
    "boolean": Domain.BOOLEAN,
    "date": Domain.DATE,
}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]{1,4})?")
_ITEM = re.compile(r'\s*(?:"((?:\\"|[^"])*+)"|([^\s"]+))(?=\s|\Z)', re.ASCII)


def parsed(text: str, type: str) -> Value | None:
    """None if the text is no value of that type."""
    if type == "string":
        return text
    text = text.strip()
    if type == "boolean":
        return {"1.0": True, "0.0": False}.get(text, parse_truth_or_digit(text))
    if type == "date":
        # This also reads 20240131, which is how an export compares days.
        with suppress(ValueError):
            return date.fromisoformat(text)
        return None
    match = _NUMBER.fullmatch(text)
    if match is None or not math.isfinite(float(text)):
        return None
    is_whole = match.lastindex is None
    return int(Decimal(text)) if is_whole else float(text)


def value_of(file: XmlFile, element: Element, text: str, type: str) -> Value:
    """As the file spells it. `operand` gives what an engine compares."""
    if type not in DOMAINS:
        message = f"the type {quote(type)} is not supported"
        raise file.error(element, message, f"use one of {', '.join(DOMAINS)}")
    if (value := parsed(text, type)) is None:
        example = {"boolean": "true", "date": "2024-01-31"}.get(type, "1500.5")
        message = f"{quote(text)} is not a {DOMAINS[type]}"
        raise file.error(element, message, f"write it like `{example}`")
    return value


def operand(file: XmlFile, element: Element, text: str, type: str) -> Value:
    value = value_of(file, element, text, type)
    if type != "float":
        return canonical(value)
    # A decimal may round to a double that lies halfway between two floats, when it does not.
    double = float(text)
    below, above = (float32(math.nextafter(double, way)) for way in (-math.inf, math.inf))
    if below + above == 2 * double and Decimal(text) != double:
        return above if Decimal(text) > double else below
    return float32(double)


def number(file: XmlFile, element: Element, attribute: str) -> float:
    value = value_of(file, element, file.needed(element, attribute), "double")
    assert isinstance(value, int | float)
    return value


def items(file: XmlFile, array: Element) -> list[str]:
    file.needed(array, "type")
    file.choice(array, "type", "string", "real", "int")
    text = array.text.rstrip(" \t\r\n")
    found = []
    position = 0
    while match := _ITEM.match(text, position):
        found.append(match[2] or match[1].replace('\\"', '"'))
        position = match.end()
    if position < len(text) or array.children:
        help = 'write the values like `"self employed" clerk`'
        raise file.error(array, "the quotes in this Array do not pair up", help)
    if array.get("n") and number(file, array, "n") != len(found):
        message = f"this Array has {len(found)} values, and says that it has {array.get('n')}"
        raise file.error(array, message, "correct `n`, or delete it")
    return found


def within(file: XmlFile, interval: Element) -> Condition:
    """The tests of an Interval. They name no attribute, since they are yet to be put to one."""
    closures = ("closedClosed", "closedOpen", "openClosed", "openOpen")
    file.needed(interval, "closure")
    closure = file.choice(interval, "closure", *closures)
    sides = {
        "leftMargin": Op.GE if closure.startswith("closed") else Op.GT,
        "rightMargin": Op.LE if closure.endswith("Closed") else Op.LT,
    }
    bounds = [
        Compare("", op, canonical(number(file, interval, side)))
        for side, op in sides.items()
        if side in interval.attributes
    ]
    return both(bounds) if bounds else Missing("", negated=True)


def on_days(file: XmlFile, test: SimpleTest, user: Element) -> SimpleTest:
    """A test on numbers such as 20240131, as a test on dates."""

    def day(number: Value) -> Value:
        if (value := parsed(str(number).zfill(8), "date")) is None:
            message = f"{quote(number)} is no day of the calendar"
            raise file.error(user, message, "write 2024-01-31 as `20240131`")
        return value

    if isinstance(test, Compare):
        return replace(test, value=day(test.value))
    if isinstance(test, OneOf):
        return replace(test, values=tuple(map(day, dict.fromkeys(test.values))))
    return test


def before_rounding(test: SimpleTest) -> Condition:
    """What a double must pass for its rounding to 32 bits to pass `test`."""
    match test:
        case Compare(name, op, int() | float() as threshold):
            op, cut = float32_cut(op, threshold)
            return Compare(name, op, canonical(cut))
        case OneOf(_, (int() | float(), *_), True):
            return negation(before_rounding(replace(test, negated=False)))
        case OneOf(name, (int() | float(), *_) as values):
            return either(
                both(before_rounding(Compare(name, op, value)) for op in (Op.GE, Op.LE))
                for value in values
            )
    return test
