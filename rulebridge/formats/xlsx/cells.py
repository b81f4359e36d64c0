"""How a spreadsheet's cells spell values, headings, counts and comments, in both directions.

Text stands bare where it can be read in only one way, and else in quotes, as in rule text.
"""

import json
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from enum import StrEnum

from rulebridge._support.diagnostics import LINE_END, quote, suggest
from rulebridge.language.spelling import Misspelt, read, spell
from rulebridge.model import Attribute, Counts, Domain, Kind, Scale, Value, domain_of
from rulebridge.model.scalars import TYPED_TRUTHS


class Sheet(StrEnum):
    RULES = "Rules"
    DECLARATIONS = "Declarations"
    CASES = "Test cases"
    GUIDE = "How to"


class Heading(StrEnum):
    """The columns that are no attribute. The class's heading goes on with the target's name."""

    NAME = "rule"
    LOCKED = "locked"
    REST = "and also"
    CLASS = "then"
    EXPECTED = "expect"
    WEIGHT = "vote weight"
    THRESHOLD = "like threshold"
    COMMENT = "comment"
    COUNTS = "counts"


DECLARATION_HEADINGS = ("what", "name", "type", "values", "comment")
TYPE_NAMES: dict[Kind | Scale, str] = {
    own: "one of" if own is Kind.NOMINAL else own.value for own in (*Kind, *Scale)
}
#: What the threshold column says of the rules under `closest` that have no threshold.
EXACT, EXEMPLAR = "exact", "exemplar"
#: What people call the last row.
OTHERWISE = ("otherwise", "else", "default")
ANY = ("", "-", "--", "\u2013", "\u2014", "*", "any", "anything")
#: What people write for a condition. As a value, it needs quotes or a declaration.
DOUBTFUL = re.compile(r"all|blank|empty|null|n/a|(?:is|any|anything|all) .*|!.*", re.I | re.S)
#: The same for tests on text, which rules do not have.
TEXT_TEST = re.compile(
    r"(?:contains|matches|other than|does not|same as|(?:starts|begins|ends) with) .*", re.I | re.S
)
#: Stands on the sheet of declarations. Format 1 had no such row, and wrote bare the text that
#: `TEXT_TEST` matches or that names a column.
FORMAT = "2"
#: Signs of a list, a range, a call or a pattern.
SIGNS_OF_TEST = re.compile(r"[\[\]{}|]|\w\(|\.\.|&&|^[?~*%]|\*$|[^\d ]%$")
#: Words that compare, arithmetic, a range with units, and words for any value or for none.
WORDS_OF_TEST = re.compile(
    r"""^(?=.*\d) .* \b(?:under|over|above|below|less|more|fewer|greater|higher|lower|older|younger
        |least|most|min|max|before|after|since|until|through|between|from|to|up|gt|lt)\b
    | ^\W? \d[\d.]* \w? [ ]? (?: \+ | [-\u2013\u2014] [ ]? \W? \d[\d.]* [ ]? [^\W\d] )
    | [ ][-+*/][ ][\d.]+$
    | ^(?:one[ ]of|either|equals|equal[ ]to)[ ]
    | ^(?:ditto|irrelevant|whatever|don't[ ]care|no[ ]value)$""",
    re.I | re.S | re.X,
)

_QUOTED = r'(?<!\\)"(?:[^"\\]|\\.)*"'
_ANY_QUOTED = re.compile(rf'{_QUOTED}|[“„«]([^“”"»]*)[“”"»]', re.S)
_PLAIN = re.compile(r"[^\W\d][\w'./&-]*(?: [\w'./&-]+)*")
_KEYWORDS = {"and", "except", "in", "is", "missing", "neither", "none", "nor", "not", "or", "to"}
#: The file format reads `_x000D_` as a character, and programs differ on how to prevent that.
_CODE = re.compile(r"(_x[0-9a-f]{1,4}|x005f)_", re.I)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_SIGNS = {"≥": ">=", "≤": "<=", "≠": "!=", "<>": "!=", "=>": ">=", "=<": "<=", "==": "="}
_SIGN = re.compile("|".join([_QUOTED, *_SIGNS, "\u2212"]))
_PERCENT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)) ?%")
_EXAMPLES = {Domain.NUMBER: "a number, like `2500` or `0.5`", Domain.DATE: "a date, as YYYY-MM-DD"}


def fold(text: str) -> str:
    """Without what people do not see or mind: letter case, spacing, the shape of an apostrophe."""
    composed = unicodedata.normalize("NFC", text)
    return " ".join(composed.replace("\u2019", "'").casefold().split())


def quoted(text: str) -> str:
    return _CODE.sub(r"\1\\u005f", spell(text, quoted=True))


def is_plain(text: str) -> bool:
    """Whether `text` can stand bare among other values and signs."""
    folded = fold(text)
    return bool(
        _PLAIN.fullmatch(text)
        and not _CODE.search(text)
        and not (DOUBTFUL.fullmatch(folded) or TEXT_TEST.fullmatch(folded))
        and folded not in (*ANY, *OTHERWISE, "true", "false")
        and (folded == "none" or _KEYWORDS.isdisjoint(folded.split()))
    )


def looks_like_test(text: str) -> bool:
    """Whether a cell has signs or words that a single value seldom has."""
    bare = re.sub(_QUOTED, '""', straightened(text).strip())
    has_sign = re.match(r'[<>=(]|!=|""[,;]|(?:in|not) ?[("]', bare, re.I)
    return bool(has_sign or SIGNS_OF_TEST.search(bare) or WORDS_OF_TEST.search(bare))


def spell_listed(value: Value) -> str:
    """A value in a cell that may hold more."""
    if not isinstance(value, str):
        return spell(value)
    return value if is_plain(value) else quoted(value)


def spell_alone(value: Value) -> str:
    """A name or value that has its cell to itself, and so needs quotes less often."""
    if not isinstance(value, str):
        return spell(value)
    special = fold(value) in (*ANY, *OTHERWISE, "missing") or _CODE.search(value)
    try:
        return value if value.isprintable() and not special and _same(value) else quoted(value)
    except Misspelt:
        return quoted(value)


def _same(text: str) -> bool:
    return Vocabulary("").alone(text) == text


def heading_of(text: str) -> tuple[Heading | None, str]:
    """Which of our own columns `text` heads, if any, and the target's name if it goes on to one."""
    if match := re.fullmatch(r"\s*(then|expect)(?:[\s:]+(.*))?", text, re.I | re.S):
        return Heading(match[1].lower()), match[2] or ""
    return (Heading(fold(text)) if fold(text) in list(Heading) else None), ""


def spell_heading(name: str) -> str:
    """An attribute's name, set apart from our own headings."""
    return quoted(name) if heading_of(name)[0] or not is_plain(name) else name


def read_name(text: str) -> str:
    return str(Vocabulary("", Attribute("", Kind.TEXT)).alone(text))


def spell_rule_text(text: str) -> str:
    """Rule text with its meaning, and without what the file format would change."""

    def safe(token: re.Match[str]) -> str:
        return quoted(str(read(token[0]))) if _CODE.search(token[0]) else token[0]

    return re.sub(rf"{_QUOTED}|[\w.-]+", safe, text) if _CODE.search(text) else text


def straightened(text: str) -> str:
    """With the quotes and signs of rule text for those that people and autocorrect type."""
    text = _ANY_QUOTED.sub(lambda m: m[0] if m[1] is None else json.dumps(m[1]), text)
    return _SIGN.sub(lambda m: "-" if m[0] == "\u2212" else _SIGNS.get(m[0], m[0]), text)


def sealed(text: str) -> str:
    """Straightened, with single spaces, and with only letters, digits and escapes inside quotes.

    So a pattern can split the text without minding quotes. A line end is a comma unless a comma
    or a joining word stands beside it.
    """

    def seal(match: re.Match[str]) -> str:
        inside = json.dumps(read(match[0]))[1:-1]
        return '"' + re.sub(r"\\\\|\\\"|[^\w\\]", lambda m: f"\\u{ord(m[0][-1]):04x}", inside) + '"'

    lines = (" ".join(x.split()) for x in re.sub(_QUOTED, seal, straightened(text)).splitlines())
    joined = "\n".join(filter(None, lines))
    joiner = r"(?<=[,;])\n|(?<= and)\n|(?<= or)\n|\n(?=(?:and|or) |[,;(])"
    return re.sub(joiner, " ", joined, flags=re.I).replace("\n", ", ")


def split_list(text: str) -> list[str]:
    """The items of sealed text."""
    return [item.strip() for item in re.split("[,;]", text) if item.strip()]


class Vocabulary:
    """Reads the values of one column. Without an `attribute`, each value's look tells its type."""

    def __init__(
        self,
        name: str,
        attribute: Attribute | None = None,
        *,
        closed: bool = True,
        columns: Iterable[str] = (),
        is_format_1: bool = False,
    ) -> None:
        """`columns` are the names that a bare value could be meant for."""
        self.is_format_1 = is_format_1 and attribute is not None and attribute.kind is Kind.TEXT
        #: Under format 1, the values that were taken for text but may have been meant otherwise.
        self.doubtful: list[str] = []
        self._columns = {fold(column) for column in columns} - {fold(name)}
        #: Without an `attribute`, whether the numbers so far are percentages.
        self.in_percent: bool | None = None
        self.name, self.attribute = name, attribute
        self.domain = attribute.domain if attribute else None
        self.values = dict.fromkeys(attribute.values if attribute else ())
        #: Whether a value that is not listed is a mistake. Among levels it would have no rank.
        self.closed = bool(attribute and self.values and (closed or attribute.has_order))
        self._folded: dict[str, list[str]] = {}
        for value in self.values:
            if isinstance(value, str):
                self._folded.setdefault(fold(value), []).append(value)

    def declared(self, text: str) -> str | None:
        """The listed text that `text` is, but for letter case and spacing."""
        alike = [text] if text in self.values else self._folded.get(fold(text), [])
        if len(alike) > 1:
            message = f"{quote(text)} could be {' or '.join(map(quote, alike))}"
            raise Misspelt(message, "type it exactly, in double quotes")
        return alike[0] if alike else None

    def alone(self, text: str) -> Value:
        """The value that fills a cell."""
        text = text.strip()
        is_quoted = _ANY_QUOTED.fullmatch(text)
        return self.value(straightened(text) if is_quoted else " ".join(text.split()))

    def value(self, token: str) -> Value:
        if re.fullmatch(_QUOTED, token, re.S):
            value = read(token)
        elif (listed := self.declared(token)) is not None:
            return listed
        elif match := re.fullmatch("['\u2018](.+)['\u2019]", token):
            value = match[1]
        else:
            value = self._bare(token)
            if self.is_format_1 and (self._names_column(token) or TEXT_TEST.fullmatch(token)):
                self.doubtful.append(token)
            elif isinstance(value, str) and self._names_column(value):
                raise Misspelt(
                    f"{quote(value)} could be text, or the column that it names",
                    f"write {quote(quoted(value))} for the text. Rules cannot read one column in "
                    "place of a value: work that out in a column of the table",
                )
        if self.domain and domain_of(value) is not self.domain:
            wanted = _EXAMPLES.get(self.domain, "`true` or `false`")
            message = f"{quote(value)} does not fit {quote(self.name)}"
            raise Misspelt(message, f"write {wanted}, without quotes or units")
        if self.closed and value not in self.values:
            raise Misspelt(
                f"{quote(self.name)} has no value {quote(value)}",
                suggest(value, map(spell_listed, self.values), "values")
                + f" (a new one goes on the sheet {Sheet.DECLARATIONS} first)",
            )
        return value

    def _names_column(self, text: str) -> bool:
        """Alone, or as in `limit * 2`."""
        parts = (text, *re.split("[*+]", text)) if self._columns else ()
        return any(fold(part) in self._columns for part in parts)

    def _bare(self, token: str) -> Value:
        if not token:
            raise Misspelt("a value is left out here", "fill it in, like `>= 30`")
        if self.domain is Domain.TEXT:
            return token
        if self.domain is Domain.BOOLEAN:
            return TYPED_TRUTHS.get(token.lower(), token)
        if match := re.fullmatch(r"([\d.]+) ?[-\u2013\u2014] ?([\d.]+)", token):
            low, high = match.groups()
            raise Misspelt(
                f"{quote(token)} does not say plainly that it is a range, or which ends are in",
                f'write `{low} to {high}` for both ends, `>= {low} and < {high}`, or `"{token}"` '
                "for text",
            )
        if match := _PERCENT.fullmatch(token):
            return self._in_one_unit(self._percentage(Decimal(match[1])), in_percent=True)
        try:
            value = read(token)
        except Misspelt:
            if re.search(r"[^\W\d]", token) or not re.search(r"\d", token):
                return token
            if self.domain is None and token[0] in "<>=":
                return token
            raise
        return self._in_one_unit(value, in_percent=False)

    def _percentage(self, number: Decimal) -> Value:
        """Unless the attribute says otherwise, 15% is 0.15, as a spreadsheet stores it."""
        attribute, share = self.attribute, number.scaleb(-2)
        if attribute and attribute.kind is Kind.NUMBER and attribute.scale is None:
            raise Misspelt(
                f"{number}% could be {number} or {share:f} in {quote(self.name)}",
                f"write the plain number, or give it the type `{Scale.PERCENT}` (for {number}) or "
                f"`{Scale.FRACTION}` (for {share:f}) on the sheet {Sheet.DECLARATIONS}",
            )
        meant = number if attribute and attribute.scale is Scale.PERCENT else share
        return read(f"{meant.normalize():f}")

    def _in_one_unit(self, value: Value, *, in_percent: bool) -> Value:
        if self.attribute is None and domain_of(value) is Domain.NUMBER and value != 0:
            if self.in_percent is (not in_percent):
                message = f"{quote(self.name)} has both percentages and plain numbers"
                raise Misspelt(message, "write them all in one way")
            self.in_percent = in_percent
        return value


def read_mark(text: str) -> bool:
    """A tick in a box."""
    marks = TYPED_TRUTHS | dict.fromkeys(("x", "locked", "\u2713", "\u2714"), True)
    if fold(text) not in (*marks, "", "-"):
        raise Misspelt(f"{quote(text)} is neither yes nor no", "write `yes`, or leave it empty")
    return marks.get(fold(text), False)


def read_weight(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,9}", text.strip()):
        help = "scale the weights up: 0.5 and 1 become 1 and 2"
        raise Misspelt(f"{quote(text)} is not a whole number above 0", help)
    return int(text)


def spell_counts(counts: Counts) -> str:
    return ", ".join(f"{spell_listed(label)} {rows}" for label, rows in counts)


def read_counts(text: str, classes: Vocabulary, noun: str = "counts") -> Counts:
    counts: dict[Value, float] = {}
    for item in split_list(sealed(text)):
        match = re.fullmatch(r"(.+?):? ([0-9][0-9.e+-]*)", item)
        rows = match and read(match[2])
        if not match or not isinstance(rows, int | float) or classes.value(match[1]) in counts:
            help = "write them like `approve 412, decline 3`, or empty the cell"
            raise Misspelt(f"cannot read the {noun} {quote(text)}", help)
        counts[classes.value(match[1])] = rows
    return tuple(counts.items())


def spell_comments(comments: Iterable[str]) -> str:
    """A line that a cell would lose or change goes in quotes, with escapes."""
    lines = list(comments)
    return "\n".join(
        quoted(line)
        if _CONTROL.search(line)
        or _CODE.search(line)
        or _comment(line) != line
        or (not line and position in (0, len(lines) - 1))
        else line
        for position, line in enumerate(lines)
    )


def read_comments(text: str) -> list[str]:
    lines = LINE_END.split(text.rstrip().lstrip("\r\n")) if text.strip() else []
    return [_comment(line.rstrip()) for line in lines]


def _comment(line: str) -> str:
    if "\\" not in line or not re.fullmatch(_QUOTED, line):
        return "" if line == '""' else line
    try:
        return str(read(line))
    except Misspelt:
        return line
