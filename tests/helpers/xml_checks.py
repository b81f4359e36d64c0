"""What the tests of the PMML and DMN readers share."""

import random
import re
from contextlib import suppress

import pytest
from lxml import etree

import rulebridge as rb
from tests.helpers import engines


def edited(code, *edits):
    for old, new in edits:
        assert old in code
        code = code.replace(old, new, 1)
    return code


def lines(rules):
    """The rules as text, without the declarations."""
    return [line for line in f"\n{rules}".split("\npolicy ")[1].splitlines()[1:] if line]


def saved_again(code, namespace=None):
    """As a tool might: with a prefix, attributes in another order, tabs, CRLF and no comments."""
    old = etree.fromstring(code.encode(), etree.XMLParser(remove_comments=True))
    own = etree.QName(old).namespace
    namespace = namespace or own

    def fill(source, copy):
        copy.attrib.update(reversed(source.attrib.items()))
        copy.text = None if len(source) else source.text
        for child in source:
            fill(child, etree.SubElement(copy, child.tag.replace(own, namespace)))

    fill(old, new := etree.Element(old.tag.replace(own, namespace), nsmap={"m": namespace}))
    etree.indent(new, "\t")
    return etree.tostring(new).decode().replace("\n", "\r\n")


def assert_answers_as(engine, code, rules, rows):
    answers = engines.started(engine).run(rules.model, code, rows)
    for row, answer, ours in zip(rows, answers, rules.predict(rows), strict=True):
        assert (answer.error or answer.label) == ours, f"{answer} on {row}\n{code}\n{rules}"


def assert_cuts_are_refused(code, format):
    for end in range(0, len(code.rstrip()), 97):
        with pytest.raises(rb.RulebridgeError):
            rb.parse(code[:end], format)


def assert_damage_is_survived(code, format, times=150):
    """Damage that leaves XML: an element lost, doubled or moved, or a name or value changed."""
    rng, words = random.Random(0), [*re.findall(r'[">]([^"<>\n]*)["<]', code), "-1", "1e999", "é"]
    for _ in range(times):
        root = etree.fromstring(code.encode())
        elements = list(root.iter("*"))
        element, other = rng.choices(elements[1:], k=2)
        key = rng.choice([*element.attrib] or ["id"])
        match rng.randrange(7):
            case 0:
                element.getparent().remove(element)
            case 1:
                element.addnext(etree.fromstring(etree.tostring(other, with_tail=False)))
            case 2:
                element.tag = other.tag
            case 3:
                element.attrib.pop(key, None)
            case 4:
                element.text = rng.choice(words)
            case _:
                element.set(key, rng.choice(words))
        with suppress(rb.RulebridgeError):
            rules = rb.parse(etree.tostring(root).decode(), format)
            assert rb.parse(str(rules)) == rules
