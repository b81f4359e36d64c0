"""One attribute's column: its heading, and its cells as members of a rule."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache, partial
from itertools import accumulate
from typing import cast

from rulebridge._support.diagnostics import RuleTextError, quote
from rulebridge.formats.xlsx.cell_conditions import ANYTHING, CellReader, split_weight
from rulebridge.formats.xlsx.cells import (
    EXACT,
    EXEMPLAR,
    Heading,
    Sheet,
    Vocabulary,
    fold,
    straightened,
)
from rulebridge.formats.xlsx.reader.sheets import Cell, Mistakes, Page
from rulebridge.language import parse_model
from rulebridge.language.printer import print_statement
from rulebridge.language.spelling import Misspelt, spell
from rulebridge.language.syntax import parse_statements
from rulebridge.model import (
    CLOSEST,
    Attribute,
    Compare,
    Condition,
    Domain,
    Kind,
    Like,
    Missing,
    Model,
    OneOf,
    Op,
    Policy,
    Scale,
    Target,
    Trait,
    Value,
    domain_of,
    tests_in,
    values_in,
)

NO_EXEMPLAR = (
    "an exemplar is one case, not a condition",
    "give one value, or replace `exemplar` with a threshold",
)


class Usage:
    """The values in a column that nothing declares. They must at least agree with each other."""

    def __init__(self) -> None:
        self._seen: dict[str, Value] = {}

    @property
    def kind(self) -> Kind:
        return Kind(domain_of(next(iter(self._seen.values()), "")).value)

    def add(self, value: Value) -> None:
        first = next(iter(self._seen.values()), value)
        key = fold(unicodedata.normalize("NFKC", str(value))).rstrip(".")
        if domain_of(first) is not domain_of(value):
            message = f"{quote(value)} is not of the same type as {quote(first)} further up"
            raise Misspelt(message, "correct it, or put all in double quotes to make them text")
        if (alike := self._seen.setdefault(key, value)) != value:
            help = f"spell them alike, or list both on a sheet {Sheet.DECLARATIONS}"
            raise Misspelt(f"{quote(value)} may or may not be {quote(alike)} from further up", help)


class ConditionColumn:
    def __init__(self, words: Vocabulary, policy: Policy, *, as_dmn: bool) -> None:
        self.words, self._policy = words, policy
        self._reader, self._usage = CellReader(words, as_dmn=as_dmn), Usage()

    @property
    def attribute(self) -> Attribute:
        """As it is declared, or else as the cells so far use it."""
        scale = Scale.FRACTION if self.words.in_percent else None
        return self.words.attribute or Attribute(self.words.name, self._usage.kind, scale=scale)

    def read(self, like: Like | None, text: str) -> Trait | None:
        """None if any value fits. `like` is what the row's threshold says."""
        text, weight = (text, 1) if text in self.words.values else split_weight(text)
        condition = self._reader.read(text)
        if condition is ANYTHING:
            return None
        if self.words.attribute is None:
            for test in tests_in(condition):
                for value in values_in(test):
                    self._usage.add(value)
        if like is None and weight != 1:
            require(CLOSEST, self._policy, "a cell's weight")
            message = "a cell has a weight or is required only in a rule with a threshold"
            raise Misspelt(message, f"take it out, or fill in the column `{Heading.THRESHOLD}`")
        if like and like.exemplar and not is_example(Trait(condition, weight)):
            raise Misspelt(*NO_EXEMPLAR)
        if like and weight is not None:
            self._require_range(condition)
        return Trait(condition, weight)

    def _require_range(self, condition: Condition) -> None:
        is_measured = not any(isinstance(test, Missing) for test in tests_in(condition))
        if is_measured and self.attribute.kind is Kind.NUMBER and self.attribute.range is None:
            raise Misspelt(
                f"{quote(self.words.name)} has no range to measure a distance against",
                f"give it values like `0 to 100` on the sheet {Sheet.DECLARATIONS}",
            )


def is_example(trait: Trait) -> bool:
    """Whether an exemplar may have this member."""
    match trait:
        case Trait(OneOf(_, [_], False) | Compare(_, Op.EQ), 1):
            return True
    return False


def require(needed: Policy, policy: Policy, what: str) -> None:
    if policy is not needed:
        help = f"take it out, or set the policy `{needed}` on the sheet {Sheet.DECLARATIONS}"
        raise Misspelt(f"{what} has no meaning under the policy `{policy}`", help)


def check_date(cell: Cell, words: Vocabulary) -> Cell:
    """The cell, with a flaw if it holds a real date where no date belongs."""
    if not cell.is_date or cell.flaw or words.domain in (None, Domain.DATE):
        return cell
    message = f"this cell holds the date {cell.text}, which Excel may have made of what was typed"
    return cell._replace(flaw=(message, "format the cell as text, and type it again"))


def attribute_named(heading: str, names: Iterable[str]) -> str:
    """The name in a heading, as it is declared if it differs only in letter case or spacing."""
    return str(Vocabulary("", Attribute("", Kind.TEXT, tuple(names)), closed=False).alone(heading))


_BLANK = Model(Target("class", ()), (), ())
_SAMPLES: dict[Domain, Value] = {
    Domain.NUMBER: 0,
    Domain.TEXT: "a",
    Domain.BOOLEAN: True,
    Domain.DATE: date.min,
}


def read_rest(
    page: Page,
    cells: Sequence[tuple[Cell, bool]],
    attributes: Iterable[Attribute],
    mistakes: Mistakes,
    *,
    is_open: bool,
) -> Model | None:
    """A rule for each cell, or None after a mistake. The flag marks the members of a `like`.

    If `is_open`, the cells may bring in more attributes.
    """
    # Rule text learns of an attribute from a rule too, and then still takes others.
    lines = [_using(own) if is_open else print_statement(own, _BLANK) for own in attributes]
    texts = ["\n".join([f"policy {CLOSEST}", *lines, ""])]
    # A syntax error stops the parser, so each cell is first tried alone.
    texts += [mistakes.read(page, cell, partial(_as_rule, graded)) or "" for cell, graded in cells]
    try:
        model = parse_model("".join(texts), rules_needed=False)
    except RuleTextError as error:
        ends = list(accumulate(map(len, texts)))
        for found in error.diagnostics:
            cell, _ = cells[bisect_right(ends, found.span.start) - 1]
            mistakes.add(page, cell, found.message, found.help)
        return None
    return replace(model, rules=model.rules[-len(cells) :]) if all(texts) else None


def _using(attribute: Attribute) -> str:
    return f"if {spell(attribute.name)} = {spell(_SAMPLES[attribute.domain], quoted=True)} then c"


def _as_rule(graded: bool, text: str) -> str:
    condition = straightened(text)
    rule = f"if like ({condition}\n) then c\n" if graded else f"if {condition}\nthen c\n"
    try:
        first, *more = parse_statements(rule, "")
        reason = "it holds more than a condition" if more or first.children[-1] else ""
    except RuleTextError as error:
        reason = error.diagnostics[0].message
    if reason:
        help = "write it with the attributes' names, like `age < 25 or job = clerk`"
        raise Misspelt(f"cannot read the condition {quote(text)}: {reason}", help)
    return rule


@lru_cache(maxsize=1024)
def read_threshold(text: str) -> Like | None:
    """A `like` without its members, or None for a plain rule."""
    if fold(text) in (EXACT, EXEMPLAR, "-"):
        return Like((), exemplar=True) if fold(text) == EXEMPLAR else None
    if percentage := re.fullmatch(r"([0-9]+\.?[0-9]*) ?%", text.strip()):
        text = f"{Decimal(percentage[1]).scaleb(-2):f}"
    share = "".join(text.split()) if "/" in text else text.strip()
    try:
        if re.fullmatch("[0-9./]+", share):
            rule = parse_model(f"policy closest if like (x = a) by {share} then c").rules[0]
            return Like((), cast(Like, rule.condition).threshold)
    except RuleTextError:
        pass
    help = f"write a share from 0 to 1 like `2/3` or `0.75` as text, `{EXEMPLAR}` or `{EXACT}`"
    raise Misspelt(f"{quote(text)} is not a threshold", help)
