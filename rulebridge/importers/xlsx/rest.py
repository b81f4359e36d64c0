"""The cells that hold rule text: the column "and also", and thresholds."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import cast

from rulebridge.ast import Attribute, Like, Model, Policy, Target
from rulebridge.diagnostics import RuleTextError, quote
from rulebridge.importers.xlsx.book import Cell, Mistakes, Page
from rulebridge.text import parse_model
from rulebridge.text.cells import EXACT, EXEMPLAR, fold, straightened
from rulebridge.text.printer import print_statement
from rulebridge.text.spelling import Misspelt
from rulebridge.text.syntax import parse_statements

_BLANK = Model(Target("class", ()), (), ())


def read_rest(
    page: Page,
    cells: Sequence[tuple[Cell, bool]],
    attributes: Iterable[Attribute],
    mistakes: Mistakes,
) -> Model | None:
    """A rule for each cell, or None after a mistake. The flag marks the members of a `like`."""
    lines = [f"policy {Policy.CLOSEST}", *(print_statement(a, _BLANK) for a in attributes)]
    texts = ["\n".join([*lines, ""])]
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
    return model if all(texts) else None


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
    share = "".join(text.split()) if "/" in text else text.strip()
    try:
        if re.fullmatch("[0-9./]+", share):
            rule = parse_model(f"policy closest if like (x = a) by {share} then c").rules[0]
            return Like((), cast(Like, rule.condition).threshold)
    except RuleTextError:
        pass
    help = f"write a share from 0 to 1 like `2/3` or `0.75` as text, `{EXEMPLAR}` or `{EXACT}`"
    raise Misspelt(f"{quote(text)} is not a threshold", help)
