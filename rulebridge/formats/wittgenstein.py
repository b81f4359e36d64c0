"""A rule set as wittgenstein prints it, with `out_model()` or `str(ruleset_)`.

It prints each test as the `repr` of `name=value`, without spaces and `'`, and with `^` for `,`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from rulebridge._support.diagnostics import Span, listing, quote, suggest
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.printed import NUMBER, Printout, could_hold, number_of, rejoined
from rulebridge.formats.reading.source import Source
from rulebridge.model import And, Between, Compare, Condition, Domain, Kind, Model, Op

_RULE_SET = re.compile(r"\s*+(<Ruleset )?\[\s*+(?:\[(.*)\]\s*+)?\](?(1)>)\s*", re.DOTALL)
_OR = re.compile(r"\]\s*+V\s*+\[")
_BIN = re.compile(rf"<({NUMBER})|>({NUMBER})|({NUMBER})-({NUMBER})")
_WHOLE = "import all that `out_model()` printed, and nothing else"


def read_wittgenstein(source: Source) -> Model:
    if not (whole := _RULE_SET.fullmatch(source.text)):
        message = "this is not a whole rule set from wittgenstein, which runs from `[[` to `]]`"
        raise source.error(None, message, _WHOLE)
    printout = Printout(source, "a rule set that wittgenstein printed", ["True", "False"])
    reader = _Reader(printout)
    rules = [(place, list(reader.tests(place))) for place in _rules(whole)]
    reader.infer_types([test for _, tests in rules for test in tests])
    positive, negative = printout.label.values()
    printout.caveat(f"{quote(positive)} stands for the model's `pos_class`, which is not printed.")
    for place, tests in rules:
        if not tests:
            printout.draft.default(Outcome(positive, place))
            break
        condition = And(tuple(reader.condition(place, *test) for test in tests))
        printout.draft.rule(condition, Outcome(positive, place))
    else:
        printout.draft.default(Outcome(negative, None))
    return printout.finish([positive, negative])


def _rules(whole: re.Match[str]) -> Iterator[Span]:
    if whole[2] is not None:
        start, end = whole.span(2)
        for separator in _OR.finditer(whole.string, start, end):
            yield Span(start, separator.start())
            start = separator.end()
        yield Span(start, end)


def _squashed(text: str) -> str:
    """What is left of a name or value in print, where escapes are doubled once or twice."""
    return re.sub(r"""[\s'"\\]""", "", text).replace(",", "^")


def _spellings(words: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for word in words:
        found.setdefault(_squashed(word), []).append(word)
    return found


def _is_surely_bin(word: str) -> bool:
    """The ends of bins are floats, so `<0.0` is a bin and `<0` a label."""
    bin = _BIN.fullmatch(word)
    return bin is not None and all(re.search("[.e]", end) for end in bin.groups() if end)


class _Reader:
    def __init__(self, printout: Printout) -> None:
        self._printout, self._source = printout, printout.source
        columns = self._columns = printout.source.columns
        #: The data's names, and each column's values, by what is left of them in print.
        self._names = _spellings(columns)
        self._values = cache(lambda name: _spellings(map(str, columns[name].values)))
        #: The attributes whose values may be bins such as `2.5-4.0`.
        self._binned = {name for name, column in columns.items() if column.kind is Kind.NUMBER}

    def tests(self, place: Span) -> Iterator[tuple[str, str]]:
        """A rule's names and values, as the data spells them."""
        text = self._source.text[place.start : place.end]
        if text.strip() == "True":
            return
        pieces = [piece.strip() for piece in text.split("^")]
        for piece in rejoined(pieces, "^", self._is_known) if self._columns else pieces:
            name, _, word = piece.partition("=")
            # Tests are printed without spaces, so one that has any has run into the next.
            if not (name and word) or re.search(r"\s", piece):
                advice = "if a name or value holds a comma, give the data; or else"
                message = f"{quote(piece)} is not a test such as `name=value`"
                raise self._source.error(place, message, f"{advice} {_WHOLE}")
            if re.search(r'["\\]|\]V|V\[', piece) and not self._is_known(piece):
                message = f"{quote(piece)} does not show how its name and value are spelt"
                raise self._source.error(place, message, "give data that has this value")
            yield self._from_data(place, piece) if self._columns else self._without_data(piece)

    def _without_data(self, piece: str) -> tuple[str, str]:
        self._printout.caveat(
            "Names and values are printed without their spaces. With data, they get them back."
        )
        # `a<=5=True` has `<=` in its name, and `a=<=5` in its value.
        first = re.search(r"(?<![<>])=", piece) or re.search("=", piece)
        assert first
        return piece[: first.start()], piece[first.end() :]

    def _readings(self, piece: str) -> list[tuple[str, str]]:
        text = _squashed(piece)
        return [
            (name, text[equals.end() :])
            for equals in re.finditer("=", text[:1000])
            for name in self._names.get(text[: equals.start()], ())
        ]

    def _fits(self, name: str, word: str) -> bool:
        column = self._columns[name]
        if column.domain is Domain.TEXT:
            return word in self._values(name)
        return could_hold(column, word) or (name in self._binned and bool(_BIN.fullmatch(word)))

    def _is_known(self, piece: str) -> bool:
        return any(self._fits(*reading) for reading in self._readings(piece))

    def _from_data(self, place: Span, piece: str) -> tuple[str, str]:
        readings = self._readings(piece)
        name, _, word = _squashed(piece).partition("=")
        if not readings and re.fullmatch("[0-9]{1,9}", name):
            readings = [(self._printout.by_position(int(name), name), word)]
        if not readings or readings[0][0] not in self._columns:
            message = f"there is no column {quote(name)} in the data"
            advice = suggest(name, self._columns, "columns")
            raise self._source.error(place, message, advice, "unknown-column")
        fitting = [reading for reading in readings if self._fits(*reading)]
        found = [
            (name, spelling)
            for name, word in fitting or readings
            for spelling in self._values(name).get(word, [word])
        ]
        if len(found) > 1:
            tests = listing(quote(f"{name} = {word}") for name, word in found)
            advice = "give data that has only the one that is meant"
            raise self._source.error(place, f"{quote(piece)} could be any of {tests}", advice)
        name, word = found[0]
        if self._columns[name].domain is Domain.TEXT and not self._fits(name, _squashed(word)):
            self._printout.caveat(f"Values of {quote(name)} may have lost their spaces in print.")
        return name, word

    def infer_types(self, tests: list[tuple[str, str]]) -> None:
        """Without data, an attribute is binned if all of its values are bins."""
        unknown = {name for name, _ in tests} - self._columns.keys()
        binned = unknown - {name for name, word in tests if not _is_surely_bin(word)}
        self._binned |= binned
        self._printout.domains |= dict.fromkeys(binned, Domain.NUMBER)
        self._printout.infer_domains(tests)

    def condition(self, place: Span, name: str, word: str) -> Condition:
        bin = _BIN.fullmatch(word) if name in self._binned else None
        if bin is None:
            return Compare(name, Op.EQ, self._printout.value(place, name, word))
        self._printout.caveat(
            "Bins of numbers are read as wittgenstein's default engine makes them: "
            "each holds its upper end, and no missing value."
        )
        ends = [number_of(end) for end in bin.groups() if end]
        low, high = ends[0], ends[-1]
        if low is None or high is None or (bin[3] and low >= high):
            raise self._source.error(place, f"{quote(word)} is no range of numbers", _WHOLE)
        if bin[3]:
            return Between(name, low, Op.LT, Op.LE, high)
        return Compare(name, Op.LE if bin[1] else Op.GT, low)
