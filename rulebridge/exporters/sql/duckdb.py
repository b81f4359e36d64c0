"""DuckDB."""

from collections.abc import Mapping
from datetime import date
from typing import ClassVar

from rulebridge.ast import Domain, Model, OneOf, Policy, Value
from rulebridge.diagnostics import log
from rulebridge.exporters.sql.standard import Sql
from rulebridge.exporters.writer import Terms

_TRUTH_WORDS = {"f", "false", "no", "t", "true", "yes"}


class DuckDb(Sql):
    language = "DuckDB"
    identifier_quote = '"'
    functions: ClassVar[Mapping[str, str]] = {"min": "least", "max": "greatest"}
    # DuckDB would work out the operand of a CASE again for each WHEN.
    best = "by_list"
    types: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR or ENUM",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE or a timestamp",
        Domain.ANY: "any type",
    }

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.policy is Policy.CLOSEST and len(model.rules) > 500:
            log.warning("DuckDB is slow to plan over 500 graded rules; the other targets are not")

    def value(self, name: str, *, may_pass_blank: bool = True) -> str:
        column = self.identifier(name)
        match self.model.inputs[name]:
            case Domain.NUMBER:  # NaN is greater than every number here, and FLOAT has 32 bits.
                value, blank = f"{column}::DOUBLE", "'NaN'"
            case Domain.TEXT:
                value, blank = f'{column}::TEXT COLLATE "C"', "''"
            case Domain.DATE:
                return f"{column}::DATE"
            case Domain.BOOLEAN:
                return column
            case Domain.ANY:
                number = f"typeof({column}) IN ('FLOAT', 'DOUBLE')"
                value = (
                    f"CASE WHEN {number} THEN trim({column}::TEXT, '-na') ELSE {column}::TEXT END"
                )
                blank = "''"
        return f"NULLIF({value}, {blank})" if may_pass_blank else value

    def one_of(self, test: OneOf) -> Terms:
        if not all(isinstance(v, str) and v.lower() in _TRUTH_WORDS for v in test.values):
            return super().one_of(test)
        # DuckDB reads a CSV column of such words as BOOLEAN. Left uncast, the words still match.
        column, values = self.identifier(test.attribute), self.literals(test.values)
        listed = f"{column} {'NOT IN' if test.negated else 'IN'} ({values})"
        exact = super().one_of(test)
        return [f"IF(typeof({column}) = 'BOOLEAN', {listed}, {exact[0]})"]

    def literal(self, value: Value) -> str:
        return f"DATE '{value}'" if isinstance(value, date) else super().literal(value)

    def fraction(self, number: float) -> str:
        # Without an exponent, a literal is a DECIMAL, which may convert to another double.
        return repr(number) if "e" in repr(number) else f"{number!r}e0"

    def character(self, code: int) -> str:
        return f"chr({code})"
