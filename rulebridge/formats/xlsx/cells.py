"""How cells spell values, headings, counts and comments, for the writer and the reader alike.

Text stands bare where it can be read in only one way. Otherwise it is quoted, as in rule text.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from decimal import Decimal

from rulebridge._support.diagnostics import LINE_END, quote, suggest
from rulebridge.formats.xlsx import COLLECTING_WORDS, Heading, SheetName
from rulebridge.language.spelling import Misspelt, read, spell
from rulebridge.model import Attribute, Counts, Domain, Kind, Policy, Scale, Value, domain_of
from rulebridge.model.scalars import TYPED_TRUTHS

#: What people call the last row.
OTHERWISE = ("otherwise", "else", "default")
#: What people write where any value fits.
ANY = ("", "-", "--", "\u2013", "\u2014", "*", "any", "anything")
#: Text that people may mean as a condition. As a value, it needs quotes or a declaration.
DOUBTFUL = re.compile(r"all|blank|empty|null|n/a|(?:is|any|anything|all) .*|!.*", re.I | re.S)
#: The same for tests on text, whose text must stand in quotes.
TEXT_TEST = re.compile(
    r"(?:contains|matches|other than|does not|same as|(?:starts|begins|ends) with) .*", re.I | re.S
)
#: Signs of a list, a range, a call or a pattern.
SIGNS_OF_TEST = re.compile(r"[\[\]{}|]|\w\(|\.\.|&&|^[?~*%]|\*$|[^\d ]%$")
WORDS_OF_TEST = re.compile(
    r"""^(?=.*\d) .* \b(?:under|over|above|below|less|more|fewer|greater|higher|lower|older|younger
        |least|most|min|max|before|after|since|until|through|between|from|to|up|gt|lt)\b
    | ^\W? \d[\d.]* \w? [ ]? (?: \+ | [-\u2013\u2014] [ ]? \W? \d[\d.]* [ ]? [^\W\d] )  # 18-30 kg
    | [ ][-+*/][ ][\d.]+$  # limit * 2
    | ^(?:one[ ]of|either|equals|equal[ ]to)[ ]
    | ^(?:ditto|irrelevant|whatever|don't[ ]care|no[ ]value)$""",
    re.I | re.S | re.X,
)

_QUOTED = r'(?<!\\)"(?:[^"\\]|\\.)*"'
#: Text in quotes, or a name in backticks.
ENCLOSED = rf"{_QUOTED}|`(?:[^`\\]|\\.)*`"
#: The group holds the text between typographic quotes.
_TYPOGRAPHIC = r'[“„«]([^“”"»]*)[“”"»]'
_ANY_QUOTED = re.compile(f"{_QUOTED}|{_TYPOGRAPHIC}", re.S)
_ANY_ENCLOSED = re.compile(f"{ENCLOSED}|{_TYPOGRAPHIC}", re.S)
_PLAIN = re.compile(r"[^\W\d][\w'./&-]*(?: [\w'./&-]+)*")
_KEYWORDS = {"and", "except", "in", "is", "missing", "neither", "none", "nor", "not", "or", "to"}
#: The file format reads `_x000D_` as a character, and programs differ on how to prevent that.
_ESCAPE = re.compile(r"(_x[0-9a-f]{1,4}|x005f)_", re.I)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_SIGNS = {"≥": ">=", "≤": "<=", "≠": "!=", "<>": "!=", "=>": ">=", "=<": "<=", "==": "="}
_SIGNS["\u2212"] = "-"
_QUOTED_OR_SIGN = re.compile("|".join([ENCLOSED, *_SIGNS]))
_JOINED_LINE_END = re.compile(r"(?<=[,;])\n|(?<= and)\n|(?<= or)\n|\n(?=(?:and|or) |[,;(])", re.I)
_EXAMPLES = {Domain.NUMBER: "a number, like `2500` or `0.5`", Domain.DATE: "a date, as YYYY-MM-DD"}


def fold(text: str) -> str:
    """Remove what people do not mind: letter case, spacing, and the shape of an apostrophe."""
    composed = unicodedata.normalize("NFC", text)
    return " ".join(composed.replace("\u2019", "'").casefold().split())


def quoted(text: str) -> str:
    return _ESCAPE.sub(r"\1\\u005f", spell(text, quoted=True))


def is_plain(text: str) -> bool:
    """Whether `text` can stand bare among other values and signs."""
    folded = fold(text)
    return bool(
        _PLAIN.fullmatch(text)
        and not _ESCAPE.search(text)
        and not (DOUBTFUL.fullmatch(folded) or TEXT_TEST.fullmatch(folded))
        and folded not in (*ANY, *OTHERWISE, "true", "false")
        and (folded == "none" or _KEYWORDS.isdisjoint(folded.split()))
    )


def looks_like_test(text: str) -> bool:
    """Whether a cell has signs or words that a single value seldom has."""
    bare = re.sub(_QUOTED, '""', straightened(text).strip())
    has_sign = re.match(r'[<>=(]|!=|""[,;]|(?:in|not) ?[("]', bare, re.I)
    return bool(has_sign or SIGNS_OF_TEST.search(bare) or WORDS_OF_TEST.search(bare))


def straightened(text: str) -> str:
    """Replace the quotes and signs that people and autocorrect type by those of rule text."""
    text = _ANY_ENCLOSED.sub(lambda m: m[0] if m[1] is None else json.dumps(m[1]), text)
    return _QUOTED_OR_SIGN.sub(lambda m: _SIGNS.get(m[0], m[0]), text)


def splittable(text: str) -> str:
    """Put a cell on one line that a pattern can split without regard to quotes.

    Inside quotes, all but letters and digits is escaped. A line end becomes a comma, unless a
    comma or a joining word stands beside it.
    """

    def escape(token: re.Match[str]) -> str:
        inside = json.dumps(read(token[0]))[1:-1]
        return '"' + re.sub(r"\\\\|\\\"|[^\w\\]", lambda m: f"\\u{ord(m[0][-1]):04x}", inside) + '"'

    escaped = re.sub(_QUOTED, escape, straightened(text))
    lines = [" ".join(line.split()) for line in escaped.splitlines() if line.strip()]
    return _JOINED_LINE_END.sub(" ", "\n".join(lines)).replace("\n", ", ")


def split_list(text: str) -> list[str]:
    """The items of a text that is `splittable`."""
    return [item.strip() for item in re.split("[,;]", text) if item.strip()]


class ValueReader:
    """Reads the values of one column. Without an `attribute`, a value's look tells its type."""

    def __init__(
        self,
        name: str,
        attribute: Attribute | None = None,
        *,
        closed: bool = True,
        names: Container[str] = (),
        is_format_1: bool = False,
    ) -> None:
        """If `closed`, a value that the attribute does not list is a mistake.

        `names` are the folded names that a bare value could be meant for.
        """
        self.name, self.attribute = name, attribute
        self.domain = attribute.domain if attribute else None
        self.values = dict.fromkeys(attribute.values if attribute else ())
        #: Whether text that may be a test or a column's name joins `doubtful`, and is not refused.
        self.is_lenient = is_format_1 and attribute is not None and attribute.kind is Kind.TEXT
        self.doubtful: list[str] = []
        self._closed = closed and bool(self.values)
        self._names = names
        self._by_folded: dict[str, list[str]] = {}
        for value in self.values:
            if isinstance(value, str):
                self._by_folded.setdefault(fold(value), []).append(value)
        # Without an attribute: the values so far, and whether the numbers are percentages.
        self._seen: dict[str, Value] = {}
        self._in_percent: bool | None = None

    def listed(self, text: str) -> str | None:
        """The attribute's value that equals `text` apart from letter case and spacing."""
        alike = [text] if text in self.values else self._by_folded.get(fold(text), [])
        if len(alike) > 1:
            message = f"{quote(text)} could be {' or '.join(map(quote, alike))}"
            raise Misspelt(message, "type it exactly, in double quotes")
        return alike[0] if alike else None

    def read_alone(self, text: str) -> Value:
        """Read a value that has its cell to itself."""
        text = text.strip()
        is_quoted = _ANY_QUOTED.fullmatch(text)
        return self.read(straightened(text) if is_quoted else " ".join(text.split()))

    def read(self, token: str) -> Value:
        if re.fullmatch(_QUOTED, token, re.S):
            value = read(token)
        elif (listed := self.listed(token)) is not None:
            return listed
        elif single_quoted := re.fullmatch("['\u2018](.+)['\u2019]", token):
            value = single_quoted[1]
        else:
            value = self._read_bare(token)
            if self.is_lenient and (self.could_be_name(token) or TEXT_TEST.fullmatch(token)):
                self.doubtful.append(token)
            elif isinstance(value, str) and self.could_be_name(value):
                raise Misspelt(
                    f"{quote(value)} could be text, or the column that it names",
                    f"write {quote(quoted(value))} for the text. For a column, put its name in "
                    "backticks; an operator needs spaces around it",
                )
        if self.domain and domain_of(value) is not self.domain:
            wanted = _EXAMPLES.get(self.domain, "`true` or `false`")
            message = f"{quote(value)} does not fit {quote(self.name)}"
            raise Misspelt(message, f"write {wanted}, without quotes or units")
        if self._closed and value not in self.values:
            raise Misspelt(
                f"{quote(self.name)} has no value {quote(value)}",
                suggest(value, map(spell_listed, self.values), "values")
                + f" (a new one goes on the sheet {SheetName.DECLARATIONS} first)",
            )
        return value

    def record(self, value: Value) -> None:
        """The values of a column that nothing declares must at least agree with each other."""
        first = next(iter(self._seen.values()), value)
        if domain_of(first) is not domain_of(value):
            message = f"{quote(value)} is not of the same type as {quote(first)} further up"
            raise Misspelt(message, "correct it, or put all in double quotes to make them text")
        look = fold(unicodedata.normalize("NFKC", str(value))).rstrip(".")
        alike = self._seen.setdefault(look, value)
        if alike != value:
            help = f"spell them alike, or list both on a sheet {SheetName.DECLARATIONS}"
            raise Misspelt(f"{quote(value)} may or may not be {quote(alike)} from further up", help)

    def inferred_attribute(self) -> Attribute:
        """The declared attribute, or else one that fits the recorded values."""
        if self.attribute:
            return self.attribute
        kind = Kind(domain_of(next(iter(self._seen.values()), "")).value)
        return Attribute(self.name, kind, scale=Scale.FRACTION if self._in_percent else None)

    def could_be_name(self, text: str) -> bool:
        """Whether `text` is another column's name, alone or as in `limit * 2`."""
        parts = map(fold, (text, *re.split("[*+]", text)) if self._names else ())
        return any(part in self._names and part != fold(self.name) for part in parts)

    def _read_bare(self, token: str) -> Value:
        if not token:
            raise Misspelt("a value is left out here", "fill it in, like `>= 30`")
        if self.domain is Domain.TEXT:
            return token
        if self.domain is Domain.BOOLEAN:
            return TYPED_TRUTHS.get(token.lower(), token)
        token = re.sub(r"^\u2212(?=[\d.]+ ?%?$)", "-", token)
        if dashed := re.fullmatch(r"([\d.]+) ?[-\u2013\u2014] ?([\d.]+)", token):
            low, high = dashed.groups()
            raise Misspelt(
                f"{quote(token)} does not say plainly that it is a range, or which ends are in",
                f'write `{low} to {high}` for both ends, `>= {low} and < {high}`, or `"{token}"` '
                "for text",
            )
        if percentage := re.fullmatch(r"([+-]?(?:\d+\.?\d*|\.\d+)) ?%", token):
            value = self._read_percentage(Decimal(percentage[1]))
        else:
            try:
                value = read(token)
            except Misspelt:
                # Digits without a letter were most likely meant as a number or a date.
                is_numeral = re.search(r"\d", token) and not re.search(r"[^\W\d]", token)
                if is_numeral and (self.domain or token[0] not in "<>="):
                    raise
                return token
        if self.attribute is None and domain_of(value) is Domain.NUMBER and value != 0:
            if self._in_percent not in (None, bool(percentage)):
                message = f"{quote(self.name)} has both percentages and plain numbers"
                raise Misspelt(message, "write them all in one way")
            self._in_percent = bool(percentage)
        return value

    def _read_percentage(self, number: Decimal) -> Value:
        """Unless the attribute says otherwise, 15% is 0.15, as a spreadsheet stores it."""
        attribute, share = self.attribute, number.scaleb(-2)
        if attribute and attribute.kind is Kind.NUMBER and attribute.scale is None:
            raise Misspelt(
                f"{number}% could be {number} or {share:f} in {quote(self.name)}",
                f"write the plain number, or give it the type `{Scale.PERCENT}` (for {number}) or "
                f"`{Scale.FRACTION}` (for {share:f}) on the sheet {SheetName.DECLARATIONS}",
            )
        meant = number if attribute and attribute.scale is Scale.PERCENT else share
        return read(f"{meant.normalize():f}")


def spell_listed(value: Value) -> str:
    """Spell a value for a cell that may hold more."""
    if not isinstance(value, str):
        return spell(value)
    return value if is_plain(value) else quoted(value)


def spell_alone(value: Value) -> str:
    """Spell a name or value that has its cell to itself, and so needs quotes less often."""
    if not isinstance(value, str):
        return spell(value)
    is_special = fold(value) in (*ANY, *OTHERWISE, "missing") or _ESCAPE.search(value)
    with suppress(Misspelt):
        if value.isprintable() and not is_special and ValueReader("").read_alone(value) == value:
            return value
    return quoted(value)


def read_name(text: str, known: Iterable[str] = ()) -> str:
    """A name that differs from a `known` one only in letter case or spacing is that one."""
    return name_reader(known)(text)


def name_reader(known: Iterable[str]) -> Callable[[str], str]:
    """`read_name` for many texts."""
    names = ValueReader("", Attribute("", Kind.TEXT, tuple(known)), closed=False)
    return lambda text: str(names.read_alone(text))


def spell_heading(name: str) -> str:
    """Spell an attribute's name so that it cannot be taken for a `Heading`."""
    return quoted(name) if read_heading(name)[0] or not is_plain(name) else name


def read_heading(text: str) -> tuple[Heading | None, str]:
    """The `Heading` that `text` is, if any, and a result's name if that follows."""
    if match := re.fullmatch(r"\s*(then|with|expect)(?:[\s:]+(.*))?", text, re.I | re.S):
        return Heading(match[1].lower()), match[2] or ""
    return (Heading(fold(text)) if fold(text) in list(Heading) else None), ""


def spell_target(name: str, policy: Policy) -> str:
    """What follows `then` in a heading."""
    spelt = quoted(name) if read_target(name)[0] else spell_alone(name)
    return f"{COLLECTING_WORDS[policy]} {spelt}" if policy in COLLECTING_WORDS else spelt


def read_target(text: str, declared: Container[str] = ()) -> tuple[Policy | None, str]:
    """The policy that the words after `then` state, if any, and the rest of them."""
    for policy, words in COLLECTING_WORDS.items():
        match = re.fullmatch(words.replace(" ", r"\s+") + r"\s+(\S.*)", text, re.I | re.S)
        if match and text not in declared:
            return policy, match[1]
    return None, text


def spell_rule_text(text: str) -> str:
    """Quote and escape the words of rule text that the file format would change.

    Where text may stand too, a name must be in backticks already.
    """

    def protect(token: re.Match[str]) -> str:
        word = token[0]
        enclosed = word if word[0] in '"`' else f'"{word}"'
        return _ESCAPE.sub(r"\1\\u005f", enclosed) if _ESCAPE.search(word) else word

    tokens = rf"{ENCLOSED}|\w[\w.-]*"
    return re.sub(tokens, protect, text) if _ESCAPE.search(text) else text


def spell_counts(counts: Counts) -> str:
    return ", ".join(f"{spell_listed(label)} {rows}" for label, rows in counts)


def read_counts(text: str, classes: ValueReader, noun: str = "counts") -> Counts:
    counts: dict[Value, float] = {}
    for item in split_list(splittable(text)):
        match = re.fullmatch(r"(.+?):? ([0-9][0-9.e+-]*)", item)
        rows = match and read(match[2])
        if not match or not isinstance(rows, int | float) or classes.read(match[1]) in counts:
            help = "write them like `approve 412, decline 3`, or empty the cell"
            raise Misspelt(f"cannot read the {noun} {quote(text)}", help)
        counts[classes.read(match[1])] = rows
    return tuple(counts.items())


def spell_comments(comments: Iterable[str]) -> str:
    """A line that a cell would lose or change goes in quotes, with escapes."""
    lines = list(comments)
    for position, line in enumerate(lines):
        is_lost = not line and position in (0, len(lines) - 1)
        if is_lost or _CONTROL.search(line) or _ESCAPE.search(line) or _unquoted(line) != line:
            lines[position] = quoted(line)
    return "\n".join(lines)


def read_comments(text: str) -> list[str]:
    lines = LINE_END.split(text.rstrip().lstrip("\r\n")) if text.strip() else []
    return [_unquoted(line.rstrip()) for line in lines]


def _unquoted(comment: str) -> str:
    """Quotes around a line are a part of it, unless it is empty or has escapes."""
    if "\\" in comment and re.fullmatch(_QUOTED, comment):
        with suppress(Misspelt):
            return str(read(comment))
    return "" if comment == '""' else comment
