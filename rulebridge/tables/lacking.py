"""Where a table lacks a column because the rule text says something other than was meant."""

import re
from collections.abc import Collection, Iterable

from rulebridge._support.diagnostics import RulebridgeError, nearest, quote, suggest
from rulebridge.model import Domain, Model, Op
from rulebridge.tables.comparisons import compared_columns

_NUMBER = re.compile(r"\d+(\.\d+)?")


def refuse_misread_names(
    model: Model, wanted: Iterable[str], names: Collection[str], source: str = "the table"
) -> None:
    """Any other lacking column is left to the error that suggests a near name."""
    lacking = [name for name in wanted if name not in names and name in model.inputs]
    if not lacking:
        return
    folded = {name.casefold() for name in names}
    for name in lacking:
        if name.casefold() not in folded:
            refuse_difference(name, names, source)
            _refuse_level(model, name, names, source)


def refuse_difference(name: str, names: Collection[object], source: str) -> None:
    """`a-b` is one name, and not `a` minus `b`."""
    parts = name.split("-")
    columns = [part for part in parts if part in names]
    if len(parts) > 1 and columns and all(p in columns or _NUMBER.fullmatch(p) for p in parts):
        raise RulebridgeError(
            f"there is no column {quote(name)} in {source}",
            f"a minus needs spaces around it: {quote(' - '.join(parts))}",
        )


def _refuse_level(model: Model, name: str, names: Collection[str], source: str) -> None:
    """In `size > large`, a word that no `attribute` line lists as a level is a column."""
    for left, op, right in compared_columns(model, Domain.NUMBER):
        is_order = op not in (Op.EQ, Op.NE)
        if right == name and is_order and left in names and nearest(name, names) in (None, left):
            raise RulebridgeError(
                f"there is no column {quote(name)} in {source}, "
                f"and {quote(f'{left} {op} {name}')} compares two columns",
                f"if {quote(name)} is a value of {quote(left)}, declare the order of its values, "
                f"like {quote(f'attribute {left}: ... < {name} < ...')}; "
                f"if not, {suggest(name, (own for own in names if own != left), 'other columns')}",
            )
