"""What the printed models of other tools share: bare words for values, and lost detail."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from rulebridge._support.diagnostics import LINE_END, free_name, quote
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Place, Source
from rulebridge.language.spelling import Misspelt, read
from rulebridge.model import Attribute, Domain, Model, Value, domain_of

#: As Python and Java print one.
NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
DEEPEST = 200
#: How often one name and value may hold the text that also separates tests.
_MOST_PIECES = 8
_NUMBER = re.compile(NUMBER)

Line = tuple[int, str]


def lines_of(text: str) -> list[Line]:
    """The lines that say something, with their numbers and without the space around them."""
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
    value = _plain(word)
    return value if domain_of(value) is domain else None


def domain_by_use(words: Iterable[str]) -> Domain:
    """As a table of these words would be read: `1, 2` are numbers, and `1, 2+` or `01` text."""
    domains = {domain_of(_plain(word)) for word in set(words)}
    return domains.pop() if len(domains) == 1 else Domain.TEXT


def _plain(word: str) -> Value:
    if word[:1] not in ("", '"', "+", "."):
        with suppress(Misspelt, ValueError):
            return read(word)
    return word


def could_hold(column: Attribute, word: str) -> bool:
    value = value_in(column.domain, word)
    return value is not None and (not column.values or value in column.values)


def typed_value(source: Source, place: Place, name: str, domain: Domain, word: str) -> Value:
    if (value := value_in(domain, word)) is None:
        raise source.error(
            place,
            f"{quote(word)} is no value of {quote(name)}, which is a {domain} column",
            "check that the file is whole, and that the data is what the model was trained on",
        )
    return value


def rejoined(pieces: Sequence[str], glue: str, is_test: Callable[[str], bool]) -> Iterator[str]:
    """Put together the pieces of each test that was split where its name or value holds `glue`."""
    start = 0
    while start < len(pieces):
        ends = range(min(len(pieces), start + _MOST_PIECES), start + 1, -1)
        end = next((end for end in ends if is_test(glue.join(pieces[start:end]))), start + 1)
        yield glue.join(pieces[start:end])
        start = end


class Printout:
    """A draft of a printed model, its classes, and caveats on what the print has lost."""

    def __init__(
        self, source: Source, title: str, labels: Sequence[str], target: str | None = None
    ) -> None:
        """`labels` are the classes as printed, and `target` is the name printed for them."""
        self._title = title
        columns = source.columns

        def fits(column: Attribute) -> bool:
            typed = all(value_in(column.domain, label) is not None for label in labels)
            return typed and any(could_hold(column, label) for label in labels)

        named = source.target or target
        listing_all = [
            name
            for name, column in columns.items()
            if column.values and all(could_hold(column, label) for label in labels)
        ]
        only = listing_all[0] if len(listing_all) == 1 else None
        self.target = named or (only if only and "class" not in columns else "class")
        #: The data's column of classes.
        self.column = columns.get(self.target)
        if self.column and not fits(self.column):
            self.target = free_name("prediction", columns)
            source.note(
                None,
                f"the model's classes are not those of {quote(self.column.name)} in the data, so "
                f"its target is called {quote(self.target)}",
            )
            self.column = None
        domain = self.column.domain if self.column else domain_by_use(labels)
        self.label = {word: typed_value(source, None, self.target, domain, word) for word in labels}
        self.source = replace(source, target=self.target)
        self.draft = Draft(self.source)
        self._labelled = named or self.target

    def by_position(self, position: int, name: str) -> str:
        """The data's column for one that a model fitted on a bare array knows by its number."""
        names = [own for own in self.source.columns if own not in (self._labelled, "class")]
        if position >= len(names):
            return name
        self.caveat(
            "The model has no column names, so the data's columns are taken in their order, "
            f"from {quote(names[0])}, without {quote(self._labelled)}."
        )
        return names[position]

    def caveat(self, text: str) -> None:
        self.source.caveat(None, text)

    def finish(self, classes: Sequence[Value] = ()) -> Model:
        listed = self.column.values if self.column else ()
        self.draft.header[:0] = [f"From {self._title}.", *self.source.caveats]
        return self.draft.finish(classes=[*classes, *listed])
