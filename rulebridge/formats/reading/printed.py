"""What the printed models of other tools share: bare words for values, and lost detail."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from rulebridge._support.diagnostics import LINE_END, free_name, quote
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Place, Source
from rulebridge.language.spelling import Misspelt, read
from rulebridge.model import Attribute, Domain, Model, Value, domain_of

#: As Python and Java print one.
NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
#: How often one name and value may hold the text that also separates tests.
_MOST_PIECES = 8
_NUMBER = re.compile(NUMBER)

Line = tuple[int, str]


def numbered_lines(text: str) -> list[Line]:
    """The lines that are not empty, with their numbers and without the space around them."""
    numbered = enumerate(map(str.strip, LINE_END.split(text)), start=1)
    return [(number, line) for number, line in numbered if line]


def number_of(word: str) -> float | None:
    if not _NUMBER.fullmatch(word) or not math.isfinite(number := float(word)):
        return None
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def value_in(domain: Domain, word: str) -> Value | None:
    """What a printed word stands for in a column of this domain, if anything."""
    if domain is Domain.TEXT:
        return word or None
    if domain is Domain.NUMBER:
        return number_of(word)
    value = _by_look(word)
    return value if domain_of(value) is domain else None


def _domain_by_use(words: Iterable[str]) -> Domain:
    """As a table of these words would be read: `1, 2` are numbers, and `1, 2+` or `01` text."""
    domains = {domain_of(_by_look(word)) for word in set(words)}
    return domains.pop() if len(domains) == 1 else Domain.TEXT


def _by_look(word: str) -> Value:
    if word[:1] not in ("", '"', "+", "."):
        with suppress(Misspelt, ValueError):
            return read(word)
    return word


def could_hold(column: Attribute, word: str) -> bool:
    value = value_in(column.domain, word)
    return value is not None and (not column.values or value in column.values)


def rejoined(pieces: Sequence[str], glue: str, is_test: Callable[[str], bool]) -> Iterator[str]:
    """Put together the pieces of each test that was split where its name or value holds `glue`."""
    start = 0
    while start < len(pieces):
        end = min(len(pieces), start + _MOST_PIECES)
        while end > start + 1 and not is_test(glue.join(pieces[start:end])):
            end -= 1
        yield glue.join(pieces[start:end])
        start = end


class Printout:
    """A draft of a printed model, its classes, and caveats on what the print has lost."""

    def __init__(
        self, source: Source, title: str, labels: Sequence[str], target: str | None = None
    ) -> None:
        """`labels` are the classes as printed, and `target` is the name printed for them."""
        self._title, columns = title, source.columns
        named = source.target or target
        self.target = named or _likely_target(columns, labels)
        #: The data's column of classes.
        self.column = columns.get(self.target)
        if self.column and not _could_be_target(self.column, labels):
            self.target = free_name("prediction", columns)
            source.note(
                None,
                f"the model's classes are not those of {quote(self.column.name)} in the data, so "
                f"its target is called {quote(self.target)}",
            )
            self.column = None
        self._target_in_data = named or self.target
        self.source = replace(source, target=self.target)
        self.draft = Draft(self.source)
        #: The domain of each attribute, as far as it is known.
        self.domains = {name: column.domain for name, column in columns.items()}
        domain = self.column.domain if self.column else _domain_by_use(labels)
        #: The class that each printed label stands for.
        self.label = {word: self._typed(None, self.target, domain, word) for word in labels}

    def infer_domains(self, tests: Iterable[tuple[str, str]]) -> None:
        """Take the domains that are not known from the names and values in the printed tests."""
        words: dict[str, list[str]] = {}
        for name, word in tests:
            words.setdefault(name, []).append(word)
        for name in words.keys() - self.domains.keys():
            self.domains[name] = _domain_by_use(words[name])

    def value(self, place: Place, name: str, word: str) -> Value:
        """What a printed word stands for as a value of this attribute."""
        return self._typed(place, name, self.domains[name], word)

    def _typed(self, place: Place, name: str, domain: Domain, word: str) -> Value:
        value = value_in(domain, word)
        if value is None:
            raise self.source.error(
                place,
                f"{quote(word)} is no value of {quote(name)}, which is a {domain} column",
                "check that the file is whole, and that the data is what the model was trained on",
            )
        return value

    def by_position(self, position: int, name: str) -> str:
        """The data's column for one that a model fitted on a bare array knows by its number."""
        names = [n for n in self.source.columns if n not in (self._target_in_data, "class")]
        if position >= len(names):
            return name
        self.caveat(
            "The model has no column names, so the data's columns are taken in their order, "
            f"from {quote(names[0])}, without {quote(self._target_in_data)}."
        )
        return names[position]

    def caveat(self, text: str) -> None:
        self.source.caveat(None, text)

    def finish(self, classes: Sequence[Value] = ()) -> Model:
        listed = self.column.values if self.column else ()
        self.draft.header[:0] = [f"From {self._title}.", *self.source.caveats]
        return self.draft.finish(classes=[*classes, *listed])


def _likely_target(columns: Mapping[str, Attribute], labels: Sequence[str]) -> str:
    """The column `class`, or else the only one that lists all of the labels."""
    fitting = [
        name
        for name, column in columns.items()
        if column.values and all(could_hold(column, label) for label in labels)
    ]
    return fitting[0] if len(fitting) == 1 and "class" not in columns else "class"


def _could_be_target(column: Attribute, labels: Sequence[str]) -> bool:
    have_its_type = all(value_in(column.domain, label) is not None for label in labels)
    return have_its_type and any(could_hold(column, label) for label in labels)
