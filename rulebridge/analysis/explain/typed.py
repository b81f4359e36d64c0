"""Names and values as people type them, on the command line or in answer to a question."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from rulebridge._support.diagnostics import RulebridgeError, listing, nearest, quote, suggest
from rulebridge.language.spelling import Misspelt, read, spell
from rulebridge.model import Attribute, Domain, Model, Value, canonical, domain_of
from rulebridge.model.scalars import TYPED_TRUTHS
from rulebridge.tables.columns import looks

EXPECTED = {
    Domain.NUMBER: "a number, like 2500 or 2.5e3",
    Domain.BOOLEAN: "yes or no",
    Domain.DATE: "a date, like 2024-01-31",
    Domain.TEXT: "text",
}


class Typo(Exception):
    """Text that is no value of an attribute."""

    def __init__(self, cause: str, advice: str | None = None) -> None:
        self.cause, self.advice = cause, advice


class Unlisted(Typo):
    """A value of the right type that is not declared. `close` is the one that it may misspell."""

    def __init__(self, value: Value, listed: Sequence[Value]) -> None:
        self.value, self.close = value, nearest(value, listed) if isinstance(value, str) else None
        advice = None if self.close is None else f"did you mean {quote(self.close)}?"
        super().__init__(f"{quote(value)} is not listed", advice)


def attribute_named(model: Model, name: object) -> Attribute:
    if isinstance(name, str) and name in model.attribute:
        return model.attribute[name]
    if name == model.target.name:
        raise RulebridgeError(f"{quote(name)} is what the rules decide", "leave it out")
    if name in model.chain.results:
        inputs = listing(map(quote, model.chain.inputs_of([str(name)])))
        raise RulebridgeError(
            f"{quote(name)} is worked out by the rules, so it is no input",
            f"it comes from {inputs}" if inputs else "leave it out",
        )
    raise RulebridgeError(
        f"there is no attribute {quote(name)}", suggest(name, model.attribute, "attributes")
    )


def hint(attribute: Attribute, known: Sequence[Value]) -> str:
    """What may be typed."""
    if not known or attribute.domain is Domain.BOOLEAN:
        return "a number" if attribute.domain is Domain.NUMBER else EXPECTED[attribute.domain]
    words = (v if isinstance(v, str) and _is_plain(v) else spell(v) for v in known)
    if attribute.values:
        return listing(words, 60)
    return f"text, such as {listing(words)}"


def read_typed(text: str, attribute: Attribute, known: Sequence[Value]) -> Value | None:
    """A listed value goes before the word `unknown`. Double quotes give a value just as it is."""
    if re.search("[\ud800-\udfff]", text):
        raise Typo(f"{quote(text)} has bytes that are not text", "give it in UTF-8")
    if text in known or (text := text.strip()) in known:
        return text
    if text.lower() in ("", "unknown"):
        return None
    if len(text) > 1 and text[0] == text[-1] == '"':
        try:
            return _convert(str(read(text)), attribute.domain)
        except Misspelt:
            return _convert(text[1:-1], attribute.domain) if text[1:-1] else None
    value = _convert(text, attribute.domain)
    if attribute.domain is Domain.TEXT:
        alike = [listed for listed in known if looks(listed) == looks(value)]
        value = alike[0] if len(alike) == 1 else value
    if attribute.values and value not in known:
        raise Unlisted(value, known)
    return value


def read_arguments(model: Model, arguments: Iterable[str]) -> dict[str, Value | None]:
    """`NAME=VALUE`. An undeclared value passes, unless it looks like a slip for a declared one."""
    row: dict[str, Value | None] = {}
    known = model.known_values
    for argument in arguments:
        name, text = _split(argument, model.attribute)
        attribute = attribute_named(model, name)
        if name in row:
            raise RulebridgeError(f"{quote(name)} is given twice", "give it one value")
        try:
            row[name] = read_typed(text, attribute, known[name])
        except Unlisted as typo:
            if typo.close is not None:
                forced = quote(f'{name}="{typo.value}"')
                raise RulebridgeError(
                    f"{quote(typo.value)} is not a value of {quote(name)}",
                    f"{typo.advice} To keep it, give {forced} inside single quotes",
                ) from None
            row[name] = typo.value
        except Typo as typo:
            advice = typo.advice or "correct it, or give `unknown` for a missing value"
            raise RulebridgeError(f"for {quote(name)}, {typo.cause}", advice) from None
    return row


def _split(argument: str, names: Mapping[str, object]) -> tuple[str, str]:
    """A name may hold `=`, and so may a value. The longest name that fits is meant."""
    cuts = [(argument[: m.start()], argument[m.end() :]) for m in re.finditer("=", argument)]
    if not cuts:
        begun = (name for name in names if name.startswith(argument))
        name = next(begun, None) or nearest(argument, names) or "NAME"
        raise RulebridgeError(
            f"{quote(argument)} is not NAME=VALUE",
            f"write {quote(name + '=...')} as one argument, in quotes if it has spaces",
        )
    fitting = (
        (name, text)
        for start, text in reversed(cuts)
        for name in (start, start.strip(), start.strip().strip('"'))
        if name in names
    )
    return next(fitting, cuts[0])


def _is_plain(text: str) -> bool:
    """Whether it is clear in a list without quotes."""
    return text.isprintable() and text == text.strip() and not {",", '"'} & set(text)


def _convert(text: str, domain: Domain) -> Value:
    if domain is Domain.TEXT:
        return text
    if domain is Domain.BOOLEAN:
        if text.lower() in TYPED_TRUTHS:
            return TYPED_TRUTHS[text.lower()]
        close = nearest(text, ["yes", "no", "true", "false", "unknown"])
        raise Typo(f"{quote(text)} is not yes or no", close and f"did you mean {quote(close)}?")
    with suppress(Misspelt):
        if not text.startswith('"') and domain_of(value := read(text)) is domain:
            return canonical(value)
    readings = _numbers(text) if domain is Domain.NUMBER else _days(text)
    if len(readings) > 1:
        either = " or ".join(quote(spell(reading)) for reading in readings)
        raise Typo(f"{quote(text)} could be read in two ways", f"write {either}")
    if not readings:
        close = nearest(text, ["unknown"])
        raise Typo(f"{quote(text)} is not {EXPECTED[domain]}", close and "did you mean `unknown`?")
    return readings[0]


def _numbers(text: str) -> list[Value]:
    """As in a file, with either decimal mark. Few need this, so pyarrow is loaded late."""
    import pyarrow as pa

    from rulebridge.tables.numerals import is_numeral, to_numbers

    cell = pa.array([text])
    numbers = (to_numbers(cell, mark)[0] for mark in ".," if is_numeral(cell, mark)[0])
    return list(dict.fromkeys(canonical(x) for x in numbers if math.isfinite(x)))


def _days(text: str) -> list[Value]:
    from rulebridge.tables.dates import Ambiguous, to_dates

    try:
        days = to_dates([text], None)
    except Ambiguous as doubt:
        # A year of two digits stays in doubt, however the rest is read.
        days = [to_dates([text], spec)[0] for spec in doubt.args[2] if "%Y" in spec]
    return [day for day in days if day is not None]
