"""DuckDB."""

from typing import ClassVar

from rulebridge._support.diagnostics import log
from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.formats.writing.writer import Terms
from rulebridge.model import Domain, Model, OneOf

_TRUTH_WORDS = {"f", "false", "no", "t", "true", "yes"}


class DuckDb(vocabulary.DuckDb, Sql):
    # DuckDB would work out the operand of a CASE again for each WHEN.
    best = "by_list"
    renames_duplicates = True
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR or ENUM",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE or a timestamp",
        Domain.ANY: "any type",
    }

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.policy.is_graded and len(model.rules) > 500:
            log.warning("DuckDB is slow to plan over 500 graded rules; the other targets are not")

    def one_of(self, test: OneOf) -> Terms:
        if not all(isinstance(v, str) and v.lower() in _TRUTH_WORDS for v in test.values):
            return super().one_of(test)
        # DuckDB reads a CSV column of such words as BOOLEAN. Left uncast, the words still match.
        column, values = self.identifier(test.attribute), self.literals(test.values)
        listed = f"{column} {'NOT IN' if test.negated else 'IN'} ({values})"
        exact = super().one_of(test)
        return [f"IF(typeof({column}) = 'BOOLEAN', {listed}, {exact[0]})"]
