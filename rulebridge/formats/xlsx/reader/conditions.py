"""The cells that hold a rule's condition, as people type them.

A cell under an attribute has this grammar, with a method of `ConditionReader` for each line:

    cell      = any | NOT "missing" | ["missing or"] NOT excluded | item {"," item}
    excluded  = value {"," value} | (range | test) {"," (range | test)}
    item      = choice {"or" choice} | "60 or less"
    choice    = "missing" | range | test | test "and" test
    range     = "[1..5)" | "1 <= x < 5" | "between 1 and 5" | "1 to 5" | "1..5"
    test      = ">= 30" | "under 30" | "30+" | value

A cell with a formula, or with a test on text or on a list, is for `comparisons`.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, cast

from rulebridge._support.diagnostics import RuleTextError, quote
from rulebridge.formats.xlsx import EXACT, EXEMPLAR, SheetName
from rulebridge.formats.xlsx.cells import (
    ANY,
    DOUBTFUL,
    ENCLOSED,
    SIGNS_OF_TEST,
    TEXT_TEST,
    WORDS_OF_TEST,
    ValueReader,
    fold,
    is_plain,
    quoted,
    split_list,
    splittable,
)
from rulebridge.language import parse_model
from rulebridge.language.spelling import Misspelt
from rulebridge.model import (
    And,
    Between,
    Compare,
    Condition,
    Domain,
    Kind,
    Like,
    Missing,
    Not,
    OneOf,
    Op,
    Or,
    Test,
    Value,
    domain_of,
)

#: What an empty cell says.
ANYTHING = And(())

_LOWER, _UPPER = (Op.GT, Op.GE), (Op.LT, Op.LE)
_NOT = r'(?:(?:is )?not(?: in)?(?=[ ("{\[])|none of |neither |except |!=) ?'
COMPARING_WORDS = {
    **dict.fromkeys(("under", "below", "less than", "before"), Op.LT),
    **dict.fromkeys(("over", "above", "more than", "greater than", "after"), Op.GT),
    "at least": Op.GE,
    "at most": Op.LE,
}
_OPEN_END = re.compile(r"(\S+) or (?:(more|over|above|later)|less|under|below|earlier)", re.I)
_END = r" ?([^\[\]().,]+?(?:\.\d+%?)?) ?"
#: A square bracket that faces the range includes its end.
_FEEL_RANGE = re.compile(rf"(?:in ?)?([\[(\]]){_END}\.\.{_END}([\])\[])", re.I)
_FEEL_DATE = re.compile(r'(?:date ?\( ?"(\d{4}-\d\d-\d\d)" ?\)|@"(\d{4}-\d\d-\d\d)")')
#: The `?` that stands for the column's own value.
_FEEL_INPUT = re.compile(rf"({ENCLOSED})|(?<!\S)\?\s*(?=[<>=!≤≥≠]|in\b|between )")
_TEXT_LIST = re.compile(r'\[ ?"[^"]+"(?: ?, ?"[^"]+")* ?\]')
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
#: As in `4 March 2024` or `Mar 4 2024`.
_SPELT_DATE = re.compile(rf"(?:{_DAY}[ /-]{_MONTH}|{_MONTH} {_DAY})[ /-]\d{{2,4}}", re.I)


class _Ambiguous(Misspelt):
    """A cell that has two sound readings."""


class ConditionReader:
    """Reads the conditions in one attribute's column, or raises `Misspelt`."""

    def __init__(self, values: ValueReader, *, as_dmn: bool = False) -> None:
        """With `as_dmn`, `null` is a missing value, and that is unequal to any other."""
        self.values, self._name, self._as_dmn = values, values.name, as_dmn
        self._cache: dict[str, Condition] = {}

    def read(self, text: str) -> Condition:
        if text not in self._cache:
            self._cache[text] = self._listed_or(self._cell, text.strip())
        return self._cache[text]

    def _listed_or(self, parse: Callable[[str], Condition], text: str) -> Condition:
        """A listed value such as `Bath, UK` needs no quotes, unless it is a condition too."""
        is_explicit = '"' in text or text in ("", "is missing", "is not missing")
        value = None if is_explicit else self.values.listed(text)
        if value is None:
            return parse(text)
        as_value = OneOf(self._name, (value,))
        try:
            as_condition = parse(text)
        except _Ambiguous:
            raise
        except Misspelt:
            return as_value
        if as_condition == as_value:
            return as_value
        advice = "`is missing`" if isinstance(as_condition, Missing) else "quotes around each value"
        raise _Ambiguous(
            f"{quote(text)} could be a condition, or the value of that name",
            f"write {quote(quoted(value))} for the value; for the condition, use "
            + ("an empty cell" if as_condition == ANYTHING else advice),
        )

    def _cell(self, text: str) -> Condition:
        text = splittable(without_feel(text))
        if text.lower() in ANY:
            return ANYTHING
        # Learned rules are mostly such bounds. This shortcut saves a sixth of the reading time.
        if match := re.fullmatch(r"([<>]=?) ?(-?[0-9.]+)", text):
            return self._bound(Op(match[1]), match[2])
        if re.fullmatch(f"{_NOT}missing", text, re.I):
            return Missing(self._name, negated=True)
        if match := re.fullmatch(f"(missing or )?{_NOT}(.+)", text, re.I):
            excluded = self._excluded(match[2])
            return Or((Missing(self._name), excluded)) if match[1] else excluded
        # Round brackets need an `in`, since `(18, 30)` could be an open range.
        if match := re.fullmatch(r"(?:in ?(?=[({\[])|(?=[{\[]))(.+)", text, re.I):
            text = _unbracketed(match[1])
        items = [self._listed_or(self._item, item) for item in self.items(text)]
        bounds = [item for item in items if isinstance(item, Compare)]
        lows = [self._rank(bound.value) for bound in bounds if bound.op in _LOWER]
        highs = [self._rank(bound.value) for bound in bounds if bound.op in _UPPER]
        if lows and highs and min(lows) <= max(highs):
            message = f"{quote(text)} could ask for both bounds, or for either"
            raise Misspelt(message, "join them with `and` for a range")
        return self._any_of(items)

    def _excluded(self, text: str) -> Condition:
        """`not a, b` can only mean neither, since `not a` alone would allow b."""
        if _FEEL_RANGE.fullmatch(text) and text.startswith("(") and text.endswith(")"):
            message = "these brackets could belong to `not`, or leave the range's ends out"
            raise Misspelt(message, "write it like `not([1..5])` or `not((1..5))`")
        text = re.sub(f"(?:[,;] ?| and ){_NOT}", ", ", _unbracketed(text), flags=re.I)
        items = [part for item in self.items(text) for part in re.split("(?i) n?or ", item)]
        if "missing" in map(str.lower, items):
            raise Misspelt(
                "it is not plain whether `not` applies to `missing` here",
                "`not clerk` already leaves out missing values; `missing or not clerk` takes them",
            )
        if any(item.startswith(("<", ">")) or _FEEL_RANGE.fullmatch(item) for item in items):
            return Not(self._any_of([self._range(item) or self._test(item) for item in items]))
        present = [item for item in items if not self._is_null(item)]
        excluded = OneOf(self._name, tuple(map(self.operand, present)), negated=True)
        if self._as_dmn and present == items:
            return Or((excluded, Missing(self._name)))
        return excluded if present else Missing(self._name, negated=True)

    def _item(self, text: str) -> Condition:
        text = re.sub("(?i)^or ", "", text)
        open_end = _OPEN_END.fullmatch(text)
        if open_end and self._is_quantity(open_end[1]):
            text = f"{Op.GE if open_end[2] else Op.LE} {open_end[1]}"
        return self._any_of([self._choice(part) for part in re.split("(?i) or ", text)])

    def _choice(self, text: str) -> Condition:
        if text.lower() in ("missing", "is missing") or self._is_null(text):
            return Missing(self._name)
        if between := self._range(text):
            return between
        match [self._test(part) for part in re.split("(?i) and ", text)]:
            case [test]:
                return test
            case [Compare() as first, Compare() as second]:
                low, high = (second, first) if first.op in _UPPER else (first, second)
                return self._between(low, high)
        raise Misspelt(
            "in a cell, `and` joins only the two ends of a range",
            "list values with commas, and put a value that holds the word in double quotes",
        )

    def _range(self, text: str) -> Between | None:
        if match := _FEEL_RANGE.fullmatch(text):
            low = self._bound(Op.GE if match[1] == "[" else Op.GT, match[2])
            return self._between(low, self._bound(Op.LE if match[4] == "]" else Op.LT, match[3]))
        name = re.escape(self._name)
        if match := re.fullmatch(rf"([^<]+?) ?(<=?) ?(?:x|{name}) ?(<=?) ?(.+)", text, re.I):
            low = self._bound(Op(match[2]).mirrored, match[1])
            return self._between(low, self._bound(Op(match[3]), match[4]))
        match = (
            re.fullmatch(r"between (.+?) and (.+)", text, re.I)
            or re.fullmatch(r"(?:from )?(.+?) to (.+)", text, re.I)
            or re.fullmatch(r"([\d.+-]+?) ?(?:\.\.\.?|\u2026) ?([\d.+-]+)", text)
        )
        has_levels = self.values.attribute and self.values.attribute.kind is Kind.ORDERED
        if match and (has_levels or self._is_quantity(match[1]) or self._is_quantity(match[2])):
            if match[1].lower() == "up":
                raise Misspelt("`up to` does not say whether its end is in", "write `<` or `<=`")
            return self._between(self._bound(Op.GE, match[1]), self._bound(Op.LE, match[2]))
        return None

    def _test(self, text: str) -> Test:
        if match := re.fullmatch(r"([<>]=?) ?(.*)", text):
            return self._bound(Op(match[1]), match[2])
        words, _, last = text.rpartition(" ")
        if words.lower() in COMPARING_WORDS and self._is_quantity(last):
            return self._bound(COMPARING_WORDS[words.lower()], last)
        if text.endswith("+") and self._is_quantity(text):
            return self._bound(Op.GE, text[:-1].strip())
        return OneOf(self._name, (self.operand(text.removeprefix("=").strip()),))

    def items(self, text: str) -> list[str]:
        """Split a list, unless one of its commas may be a part of a number."""
        number = re.search(r"(?<![\d.-])-?\d[\d.]*+(?:,\d+)+", text)
        if number and self.values.domain in (None, Domain.NUMBER):
            joined, decimal = number[0].replace(",", ""), number[0].replace(",", ".")
            listed = set(map(str, self.values.values))
            if not listed or listed & {joined, decimal}:
                raise Misspelt(
                    f"{quote(number[0])} could be one number or several",
                    f"write {quote(joined)} or {quote(decimal)} for one, or put a space after "
                    "each comma",
                )
        return split_list(text) or [""]

    def operand(self, token: str) -> Value:
        """Read a value, but refuse bare text that may be a test which the grammar lacks."""
        is_bare = not re.fullmatch('"[^"]+"', token) and self.values.listed(token) is None
        is_text_test = TEXT_TEST.fullmatch(token) and not self.values.is_lenient
        if is_bare and (DOUBTFUL.fullmatch(token) or is_text_test):
            raise Misspelt(
                f"{quote(token)} could be a condition, or a value",
                'write `any`, `missing`, `not missing`, `not clerk` or `starts with "A"` for a '
                "condition, and put a value in double quotes",
            )
        if self.values.attribute is None and _SPELT_DATE.fullmatch(token):
            message = f"{quote(token)} could be a date, or text"
            raise Misspelt(message, "write a date as YYYY-MM-DD, and put text in double quotes")
        if is_bare and token and self._may_be_test(token):
            raise Misspelt(
                f"cannot read {quote(token)} as a value",
                "write the cell like `>= 30`, `clerk, manager` or `not clerk`, and put a value "
                "that looks like a test in double quotes",
            )
        return self.values.read(token)

    def _may_be_test(self, token: str) -> bool:
        if token.lower() in ANY or re.search(r'[<>="“”]|^not | and |^[(\[{]', token, re.I):
            return True
        if self.values.attribute is None and not re.fullmatch(r"[-+\d.e]+", token):
            return bool(SIGNS_OF_TEST.search(token) or WORDS_OF_TEST.search(fold(token)))
        # In a column that is known to hold text, `under 18` is a value.
        return bool(SIGNS_OF_TEST.search(token)) and not is_plain(token)

    def _bound(self, op: Op, token: str) -> Compare:
        attribute, value = self.values.attribute, self.operand(token)
        if attribute is None and isinstance(value, str) and re.search(r"\d", value):
            raise Misspelt(f"{quote(value)} is not a number", "write digits alone, without units")
        has_order = attribute.has_order if attribute else not isinstance(value, str | bool)
        if not has_order:
            raise Misspelt(
                f"{quote(self._name)} has no order, so it cannot be {quote(op)} {quote(value)}",
                "list the values, or give it a type with an order on the sheet "
                + SheetName.DECLARATIONS,
            )
        return Compare(self._name, op, value)

    def _between(self, low: Compare, high: Compare) -> Between:
        if low.op not in _LOWER or high.op not in _UPPER:
            raise Misspelt("a range has a low and a high end", "write it like `>= 18 and < 30`")
        start, end = self._rank(low.value), self._rank(high.value)
        is_closed = (low.op, high.op) == (Op.GE, Op.LE)
        if start[0] != end[0] or start > end or (start == end and not is_closed):
            message = f"nothing lies in the range from {quote(low.value)} to {quote(high.value)}"
            raise Misspelt(message, "put the low end first, or join the two with `or`")
        return Between(self._name, low.value, low.op.mirrored, high.op, high.value)

    def _any_of(self, choices: Sequence[Condition]) -> Condition:
        """Choices that are all plain values become one set."""
        parts: list[Condition] = []
        for choice in choices:
            parts += choice.parts if isinstance(choice, Or) else [choice]
        sets = [part for part in parts if isinstance(part, OneOf)]
        if len(sets) == len(parts):
            return OneOf(self._name, tuple(dict.fromkeys(v for s in sets for v in s.values)))
        return parts[0] if len(parts) == 1 else Or(tuple(parts))

    def _is_null(self, token: str) -> bool:
        return self._as_dmn and token == "null"

    def _is_quantity(self, token: str) -> bool:
        """Whether words such as `to` and `under` beside `token` compare, and are not text."""
        return self.values.domain is not Domain.TEXT and bool(re.match(r"[+-]?\.?\d", token))

    def _rank(self, value: Value) -> tuple[Domain, Any]:
        levels = list(self.values.values)
        return domain_of(value), levels.index(value) if value in levels else value


def without_feel(text: str) -> str:
    """With FEEL's dates as plain ones, and without its `?`. Other quoted text stays as it is."""
    dated = _FEEL_DATE.sub(lambda match: match[1] or match[2], text)
    return _FEEL_INPUT.sub(lambda match: match[1] or "", dated)


def _unbracketed(text: str) -> str:
    """A list without its brackets. Those of a range are a part of it."""
    is_list = re.fullmatch(r"\{.*\}|\(.*\)", text) or _TEXT_LIST.fullmatch(text)
    return text[1:-1].strip() if is_list and not _FEEL_RANGE.fullmatch(text) else text


@lru_cache(maxsize=1024)
def read_threshold(text: str) -> Like | None:
    """A `like` without its members, or None for a plain rule."""
    if fold(text) in (EXACT, EXEMPLAR, "-"):
        return Like((), exemplar=True) if fold(text) == EXEMPLAR else None
    if percentage := re.fullmatch(r"([0-9]+\.?[0-9]*) ?%", text.strip()):
        text = f"{Decimal(percentage[1]).scaleb(-2):f}"
    share = "".join(text.split()) if "/" in text else text.strip()
    if re.fullmatch("[0-9./]+", share):
        with suppress(RuleTextError):
            rule = parse_model(f"policy closest if like (x = a) by {share} then c").rules[0]
            return Like((), cast(Like, rule.condition).threshold)
    help = f"write a share from 0 to 1 like `2/3` or `0.75` as text, `{EXEMPLAR}` or `{EXACT}`"
    raise Misspelt(f"{quote(text)} is not a threshold", help)
