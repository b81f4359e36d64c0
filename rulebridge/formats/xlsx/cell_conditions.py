"""How a spreadsheet's cell spells a condition on its column, in both directions."""

import re
from collections.abc import Callable, Container, Sequence
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.xlsx.cells import (
    ANY,
    DOUBTFUL,
    SIGNS_OF_TEST,
    TEXT_TEST,
    WORDS_OF_TEST,
    Sheet,
    Vocabulary,
    fold,
    is_plain,
    quoted,
    read_weight,
    sealed,
    spell_listed,
    split_list,
)
from rulebridge.language.spelling import Misspelt
from rulebridge.model import (
    And,
    Attribute,
    Between,
    Compare,
    Condition,
    Domain,
    Kind,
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
_BEFORE = {
    **dict.fromkeys(("under", "below", "less than", "before"), Op.LT),
    **dict.fromkeys(("over", "above", "more than", "greater than", "after"), Op.GT),
    "at least": Op.GE,
    "at most": Op.LE,
}
_BOUND = re.compile(r"([<>]=?) ?(-?[0-9.]+)")
_END = r" ?([^\[\]().,]+?(?:\.\d+%?)?) ?"
#: FEEL's range. A square bracket that faces the range includes its end.
_INTERVAL = re.compile(rf"(?:in ?)?([\[(\]]){_END}\.\.{_END}([\])\[])", re.I)
_FEEL_DATE = re.compile(r'(?:date ?\( ?"(\d{4}-\d\d-\d\d)" ?\)|@"(\d{4}-\d\d-\d\d)")')
#: FEEL's `?` for the column's own value.
_OWN_VALUE = re.compile(r"(?<!\S)\? ?(?=[<>=!]|in\b|between )")
_TEXT_LIST = re.compile(r'\[ ?"[^"]+"(?: ?, ?"[^"]+")* ?\]')
#: A day with the name of its month, as in `4 March 2024` or `Mar 4 2024`.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_SPELT_DATE = re.compile(rf"(?:{_DAY}[ /-]{_MONTH}|{_MONTH} {_DAY})[ /-]\d{{2,4}}", re.I)
_WEIGHT = re.compile(r"(.*\S)\s*\(\s*(?:required|weight\s+([^\s()\"]+))\s*\)\s*", re.I | re.S)


class _Ambiguous(Misspelt):
    """A cell that has two sound readings."""


class CellWriter:
    def __init__(self, attribute: Attribute, columns: Container[str]) -> None:
        """`columns` are the folded names of all attributes."""
        self._attribute, self._columns = attribute, columns
        self._awkward = [
            fold(value)
            for value in attribute.values
            if isinstance(value, str) and not is_plain(value)
        ]

    def spell(self, tests: Sequence[Test]) -> str:
        """Tests of which any may hold. A negated one stands alone."""
        text = " or ".join(_spell(test, self._value, "") for test in tests)
        if any(value and value in fold(text) for value in self._awkward):
            # `not known` or `missing` may be a listed value too.
            return " or ".join(_spell(test, lambda v: quoted(str(v)), "is ") for test in tests)
        return text

    def _value(self, value: Value) -> str:
        is_name = isinstance(value, str) and fold(value) in self._columns
        if is_name and value not in self._attribute.values:
            return quoted(str(value))
        return spell_listed(value)


def _spell(test: Test, spell: Callable[[Value], str], verb: str) -> str:
    match test:
        case Missing(_, negated):
            return f"{verb}{'not ' * negated}missing"
        case Between():
            return " and ".join(_spell(side, spell, verb) for side in test.sides)
        case Compare(_, op, value):
            return {Op.EQ: "", Op.NE: "not "}.get(op, f"{op} ") + spell(value)
    listed = ", ".join(map(spell, test.values))
    if not test.negated:
        return listed
    return f"not ({listed})" if len(test.values) > 1 else f"not {listed}"


def spell_weight(weight: int | None) -> str:
    """What follows a member of `like` in its cell."""
    return "" if weight == 1 else " (required)" if weight is None else f" (weight {weight})"


def split_weight(text: str) -> tuple[str, int | None]:
    if not (text.rstrip().endswith(")") and (match := _WEIGHT.fullmatch(text))):
        return text, 1
    return match[1], read_weight(match[2]) if match[2] else None


class CellReader:
    """Reads the conditions in one column as people type them, or raises `Misspelt`."""

    def __init__(self, words: Vocabulary, *, as_dmn: bool = False) -> None:
        """With `as_dmn`, `null` is a missing value, and that is unequal to any other."""
        self.words, self._name, self._as_dmn = words, words.name, as_dmn
        self._known: dict[str, Condition] = {}

    def read(self, text: str) -> Condition:
        if text not in self._known:
            self._known[text] = self._either(text.strip(), self._typed)
        return self._known[text]

    def _typed(self, text: str) -> Condition:
        text = sealed(_FEEL_DATE.sub(lambda match: match[1] or match[2], text))
        return self._cell(_OWN_VALUE.sub("", text))

    def _either(self, text: str, parse: Callable[[str], Condition]) -> Condition:
        """A listed value such as `Bath, UK` needs no quotes, unless it is a condition too."""
        ours = '"' in text or text in ("is missing", "is not missing") or not text
        value = None if ours else self.words.declared(text)
        if value is None:
            return parse(text)
        literal = OneOf(self._name, (value,))
        try:
            other = parse(text)
        except _Ambiguous:
            raise
        except Misspelt:
            return literal
        if other == literal:
            return literal
        condition = "`is missing`" if isinstance(other, Missing) else "quotes around each value"
        raise _Ambiguous(
            f"{quote(text)} could be a condition, or the value of that name",
            f"write {quote(quoted(value))} for the value; for the condition, use "
            + ("an empty cell" if other == ANYTHING else condition),
        )

    def _cell(self, text: str) -> Condition:
        if text.lower() in ANY:
            return ANYTHING
        # Learned rules are mostly such bounds, and no two are alike.
        if match := _BOUND.fullmatch(text):
            return self._bound(Op(match[1]), match[2])
        if re.fullmatch(f"{_NOT}missing", text, re.I):
            return Missing(self._name, negated=True)
        if match := re.fullmatch(f"(missing or )?{_NOT}(.+)", text, re.I):
            excluded = self._excluded(match[2])
            return Or((Missing(self._name), excluded)) if match[1] else excluded
        # Round brackets need an `in`, since `(18, 30)` could be an open range.
        if match := re.fullmatch(r"(?:in ?(?=[({\[])|(?=[{\[]))(.+)", text, re.I):
            text = _unbracketed(match[1])
        items = [self._either(item, self._choices) for item in self.items(text)]
        bounds = [item for item in items if isinstance(item, Compare)]
        lows = [self._rank(bound.value) for bound in bounds if bound.op in _LOWER]
        highs = [self._rank(bound.value) for bound in bounds if bound.op in _UPPER]
        if lows and highs and min(lows) <= max(highs):
            message = f"{quote(text)} could ask for both bounds, or for either"
            raise Misspelt(message, "join them with `and` for a range")
        return self._any_of(items)

    def items(self, text: str) -> list[str]:
        number = re.search(r"(?<![\d.-])-?\d[\d.]*+(?:,\d+)+", text)
        if number and self.words.domain in (None, Domain.NUMBER):
            joined, decimal = number[0].replace(",", ""), number[0].replace(",", ".")
            listed = set(map(str, self.words.values))
            if not listed or listed & {joined, decimal}:
                raise Misspelt(
                    f"{quote(number[0])} could be one number or several",
                    f"write {quote(joined)} or {quote(decimal)} for one, or put a space after "
                    "each comma",
                )
        return split_list(text) or [""]

    def _excluded(self, text: str) -> Condition:
        """`not a, b` can only mean neither, since `not a` alone would allow b."""
        if _INTERVAL.fullmatch(text) and text[0] + text[-1] == "()":
            message = "these brackets could belong to `not`, or leave the range's ends out"
            raise Misspelt(message, "write it like `not([1..5])` or `not((1..5))`")
        text = re.sub(f"(?:[,;] ?| and ){_NOT}", ", ", _unbracketed(text), flags=re.I)
        items = [x for item in self.items(text) for x in re.split(" n?or ", item, flags=re.I)]
        if "missing" in map(str.lower, items):
            raise Misspelt(
                "it is not plain whether `not` applies to `missing` here",
                "`not clerk` already leaves out missing values; `missing or not clerk` takes them",
            )
        if any(item.startswith(("<", ">")) or _INTERVAL.fullmatch(item) for item in items):
            return Not(self._any_of([self._single(item) for item in items]))
        values = [item for item in items if not (self._as_dmn and item == "null")]
        excluded = OneOf(self._name, tuple(map(self.value, values)), negated=True)
        if self._as_dmn and len(values) == len(items):
            return Or((excluded, Missing(self._name)))
        return excluded if values else Missing(self._name, negated=True)

    def _single(self, text: str) -> Condition:
        """A range, a bound or a value."""
        sides = self._range(text)
        return self._between(*sides) if sides else self._test(text)

    def _choices(self, text: str) -> Condition:
        text = re.sub(r"^or ", "", text, flags=re.I)
        open_end = r"^(\S+) or (?:(more|over|above|later)|less|under|below|earlier)$"
        text = re.sub(open_end, self._as_bound, text, flags=re.I)
        return self._any_of([self._choice(part) for part in re.split(" or ", text, flags=re.I)])

    def _as_bound(self, match: re.Match[str]) -> str:
        op = Op.GE if match[2] else Op.LE
        return f"{op} {match[1]}" if self._is_measure(match[1]) else match[0]

    def _any_of(self, choices: Sequence[Condition]) -> Condition:
        parts = [part for c in choices for part in (c.parts if isinstance(c, Or) else [c])]
        sets = [part for part in parts if isinstance(part, OneOf)]
        if len(sets) == len(parts):
            return OneOf(self._name, tuple(dict.fromkeys(v for s in sets for v in s.values)))
        return parts[0] if len(parts) == 1 else Or(tuple(parts))

    def _choice(self, text: str) -> Condition:
        if text.lower() in ("missing", "is missing") or (self._as_dmn and text == "null"):
            return Missing(self._name)
        if sides := self._range(text):
            return self._between(*sides)
        tests = [self._test(part) for part in re.split(" and ", text, flags=re.I)]
        if len(tests) == 1:
            return tests[0]
        low, high = sorted(tests[:2], key=lambda t: isinstance(t, Compare) and t.op in _UPPER)
        if len(tests) > 2 or not isinstance(low, Compare) or not isinstance(high, Compare):
            raise Misspelt(
                "in a cell, `and` joins only the two ends of a range",
                "list values with commas, and put a value that holds the word in double quotes",
            )
        return self._between(low, high)

    def _range(self, text: str) -> tuple[Compare, Compare] | None:
        if match := _INTERVAL.fullmatch(text):
            low = self._bound(Op.GE if match[1] == "[" else Op.GT, match[2])
            return low, self._bound(Op.LE if match[4] == "]" else Op.LT, match[3])
        name = re.escape(self._name)
        if match := re.fullmatch(rf"([^<]+?) ?(<=?) ?(?:x|{name}) ?(<=?) ?(.+)", text, re.I):
            low = self._bound(Op(match[2]).mirrored, match[1])
            return low, self._bound(Op(match[3]), match[4])
        match = (
            re.fullmatch(r"between (.+?) and (.+)", text, re.I)
            or re.fullmatch(r"(?:from )?(.+?) to (.+)", text, re.I)
            or re.fullmatch(r"([\d.+-]+?) ?(?:\.\.\.?|\u2026) ?([\d.+-]+)", text)
        )
        is_ordered = self.words.attribute and self.words.attribute.kind is Kind.ORDERED
        if match and (is_ordered or self._is_measure(match[1]) or self._is_measure(match[2])):
            if match[1].lower() == "up":
                raise Misspelt("`up to` does not say whether its end is in", "write `<` or `<=`")
            return self._bound(Op.GE, match[1]), self._bound(Op.LE, match[2])
        return None

    def _between(self, low: Compare, high: Compare) -> Between:
        if low.op not in _LOWER or high.op not in _UPPER:
            raise Misspelt("a range has a low and a high end", "write it like `>= 18 and < 30`")
        start, end = self._rank(low.value), self._rank(high.value)
        is_closed = (low.op, high.op) == (Op.GE, Op.LE)
        if start[0] != end[0] or start > end or (start == end and not is_closed):
            message = f"nothing lies in the range from {quote(low.value)} to {quote(high.value)}"
            raise Misspelt(message, "put the low end first, or join the two with `or`")
        return Between(self._name, low.value, low.op.mirrored, high.op, high.value)

    def _test(self, text: str) -> Test:
        if match := re.fullmatch(r"([<>]=?) ?(.*)", text):
            return self._bound(Op(match[1]), match[2])
        words, _, last = text.rpartition(" ")
        if words.lower() in _BEFORE and self._is_measure(last):
            return self._bound(_BEFORE[words.lower()], last)
        if text.endswith("+") and self._is_measure(text):
            return self._bound(Op.GE, text[:-1].strip())
        return OneOf(self._name, (self.value(text.removeprefix("=").strip()),))

    def _bound(self, op: Op, token: str) -> Compare:
        attribute, value = self.words.attribute, self.value(token)
        if attribute is None and isinstance(value, str) and re.search(r"\d", value):
            raise Misspelt(f"{quote(value)} is not a number", "write digits alone, without units")
        if attribute.has_order if attribute else not isinstance(value, str | bool):
            return Compare(self._name, op, value)
        raise Misspelt(
            f"{quote(self._name)} has no order, so it cannot be {quote(op)} {quote(value)}",
            f"list the values, or give it a type with an order on the sheet {Sheet.DECLARATIONS}",
        )

    def value(self, token: str) -> Value:
        is_bare = not re.fullmatch('"[^"]+"', token) and self.words.declared(token) is None
        unclear = re.search(r'[<>="“”]|^not | and |^[(\[{]', token, re.I)
        is_text_test = TEXT_TEST.fullmatch(token) and not self.words.is_format_1
        if is_bare and (DOUBTFUL.fullmatch(token) or is_text_test):
            raise Misspelt(
                f"{quote(token)} could be a condition, or a value",
                "write `any`, `missing`, `not missing`, `clerk` or `not clerk` for a condition, "
                "and put a value in double quotes",
            )
        if self.words.attribute is None and _SPELT_DATE.fullmatch(token):
            message = f"{quote(token)} could be a date, or text"
            raise Misspelt(message, "write a date as YYYY-MM-DD, and put text in double quotes")
        if is_bare and (unclear or (token and token.lower() in ANY) or self._may_be_test(token)):
            raise Misspelt(
                f"cannot read {quote(token)} as a value",
                "write the cell like `>= 30`, `clerk, manager` or `not clerk`, and put a value "
                "that looks like a test in double quotes",
            )
        return self.words.value(token)

    def _may_be_test(self, token: str) -> bool:
        """In a column that is known to hold text, `under 18` is a value."""
        if self.words.attribute is None and not re.fullmatch(r"[-+\d.e]+", token):
            return bool(SIGNS_OF_TEST.search(token) or WORDS_OF_TEST.search(fold(token)))
        return bool(SIGNS_OF_TEST.search(token)) and not is_plain(token)

    def _is_measure(self, token: str) -> bool:
        """Whether words such as `to` and `under` beside `token` compare, and are not text."""
        return self.words.domain is not Domain.TEXT and bool(re.match(r"[+-]?\.?\d", token))

    def _rank(self, value: Value) -> tuple[Domain, Any]:
        levels = list(self.words.values)
        return domain_of(value), levels.index(value) if value in levels else value


def _unbracketed(text: str) -> str:
    """A list without its brackets. Those of a range are a part of it."""
    is_list = re.fullmatch(r"\{.*\}|\(.*\)", text) or _TEXT_LIST.fullmatch(text)
    return text[1:-1].strip() if is_list and not _INTERVAL.fullmatch(text) else text
