"""The SQL export of a model, on columns that are called `c0`, `c1`, ... in the order of its inputs.

Under those names, no dialect has to refuse a column or can mistake one for another.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.formats import FORMATS
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.sql.writer.columns import Added
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Condition, Like, Model, Target, Test, map_tests
from rulebridge.runtime.decide import Positions


def plain_writer(dialect: str) -> Sql:
    """For names and literals."""
    return DIALECTS[dialect](Model(Target("class", (0,)), (), ()))


class Scoring:
    def __init__(self, model: Model, dialect: str) -> None:
        FORMATS["sql"].support.require(model, "SQL")
        self.writer = DIALECTS[dialect](_renamed(model))
        self.added = Added.by(self.writer)
        self.rule = self.writer.identifier(self.added.rule)
        #: By the value of the column `rule`.
        self.positions = {None: len(model.rules)} | {
            name: position for position, name in enumerate(self.writer.model.names)
        }

    @classmethod
    def within(cls, model: Model, dialect: str, most_conditions: int) -> "Scoring | None":
        """None for rules that are larger than that, or whose SQL would not answer as they do."""
        if model.condition_count > most_conditions or model.long_numbers:
            return None
        try:
            scoring = cls(model, dialect)
            scoring.query("")
        except RulebridgeError:
            return None
        return scoring

    def query(self, rows: str, *, rule: bool = True, probabilities: bool = False) -> str:
        """The columns of the query `rows`, and those that the export adds."""
        return self.writer.render(
            "sql",
            source=f"({rows})",
            view=None,
            added=self.added,
            as_subquery=False,
            guarded=(),
            header=(),
            remarks=defaultdict(list),
            heaviest_caption="",
            with_rule=rule,
            with_probabilities=probabilities,
        )

    def counting(self, rows: str, total: str) -> str:
        """Each rule's name, a value of the column `truth` of `rows`, and their `total`."""
        keys = f"{self.rule}, truth"
        # More groups than this mean so many labels that they are refused anyway.
        most = len(self.positions) * (len(self.writer.model.target.classes) + 2000)
        groups = f"({self.query(rows)}) AS scored GROUP BY {keys} LIMIT {most}"
        return f"SELECT {keys}, {total} FROM {groups}"

    def positions_in(self, rules: pa.Array) -> Positions:
        """From the column `rule`."""
        names = pa.array(self.writer.model.names, pa.string())
        return np.asarray(pc.index_in(rules, names).fill_null(self.positions[None]))


def _renamed(model: Model) -> Model:
    """The rules lose their names too."""
    alias = {name: f"c{index}" for index, name in enumerate(model.inputs)}

    def test(own: Test) -> Condition:
        return replace(own, attribute=alias[own.attribute])

    def condition(own: Condition | Like) -> Condition | Like:
        if not isinstance(own, Like):
            return map_tests(own, test)
        traits = (replace(t, condition=map_tests(t.condition, test)) for t in own.traits)
        return replace(own, traits=tuple(traits))

    renamed = replace(
        model,
        attributes=tuple(replace(model.attribute[name], name=alias[name]) for name in alias),
        rules=tuple(replace(r, condition=condition(r.condition), name=None) for r in model.rules),
        expectations=(),
    )
    return renamed if model.has_stale_counts else replace(renamed, counted=None)
