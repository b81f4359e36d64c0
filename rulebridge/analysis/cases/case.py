"""A row to try, and why."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from rulebridge.formats.running import Row
from rulebridge.language.spelling import spell
from rulebridge.model import Domain, Model, Value, domain_of

#: The other way to be missing.
BLANKS: Mapping[Domain, Value] = {Domain.NUMBER: math.nan, Domain.TEXT: ""}


@dataclass(frozen=True, slots=True)
class Case:
    row: Row
    purpose: str
    #: What the engine gets, if that is not the row that the rules get.
    held: Row | None = None

    @property
    def key(self) -> str:
        """What equal rows share. NaN does not equal itself, but its spelling does."""
        return repr([item for item in self.row.items() if item[1] is not None])


def rule_name(model: Model, position: int) -> str:
    return f"rule {spell(model.names[position])}"


def fitted(row: Row, domains: Mapping[str, Domain]) -> Row:
    """A row that was built for other rules, with only the values that have these types."""
    return {
        name: value
        for name, value in row.items()
        if value is not None and domain_of(value) is domains.get(name) and not _is_blank(value)
    }


def _is_blank(value: Value) -> bool:
    return value == "" or (isinstance(value, float) and math.isnan(value))
