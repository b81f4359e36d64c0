"""The cells that hold rule text: the column "and also", and thresholds."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache, partial
from itertools import accumulate
from typing import cast

from rulebridge._support.diagnostics import RuleTextError, quote
from rulebridge.formats.xlsx.cells import EXACT, EXEMPLAR, fold, straightened
from rulebridge.formats.xlsx.reader.book import Cell, Mistakes, Page
from rulebridge.language import parse_model
from rulebridge.language.printer import print_statement
from rulebridge.language.spelling import Misspelt, spell
from rulebridge.language.syntax import parse_statements
from rulebridge.model import CLOSEST, Attribute, Domain, Like, Model, Target, Value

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
