"""`RuleSet`, the public face of a model, and the functions that read one.

Methods import what they need when they are called, so that parsing and exporting load no pandas.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rulebridge import exporters, files
from rulebridge.ast import Model, Rule, Value
from rulebridge.diagnostics import RulebridgeError, choose
from rulebridge.text import MAX_SIZE, parse_model, print_model

if TYPE_CHECKING:
    import pandas as pd

    from rulebridge.evaluation import Decisions, Evaluation
    from rulebridge.tables.frames import Table

_READERS = {"rules": parse_model}


class RuleSet:
    """An immutable rule base. `learn`, `parse` and `load` make one.

    `str(rules)` is its text, exactly as it was typed if it was read. `len(rules)` counts the rules
    without `otherwise`. Two rule sets are equal when they say the same, whatever their layout and
    comments.
    """

    def __init__(self, model: Model, text: str | None = None) -> None:
        self._model = model
        self._text = text

    @property
    def model(self) -> Model:
        """The syntax tree."""
        return self._model

    @property
    def target(self) -> str:
        return self._model.target.name

    @property
    def classes(self) -> tuple[Value, ...]:
        return self._model.target.classes

    @property
    def condition_count(self) -> int:
        """The number of tests in all rules. A two-sided range counts as two."""
        return self._model.condition_count

    def save(self, path: files.PathLike) -> None:
        """Write the text as UTF-8. The file is replaced whole or not at all."""
        files.replace(path, str(self).encode())

    def export(
        self, to: str | None = None, *, template: files.PathLike | None = None, **options: Any
    ) -> str:
        """The rules as "sql", "python", "javascript", "prolog", "clips", "pmml" or "dmn".

        "sql" takes `dialect`, and `table` for a whole query, to which `view`, `rule` and
        `probabilities` add. "prolog" and "clips" take `interactive`. In place of all that,
        `template` names a jinja2 file of your own.
        """
        if template is None:
            return exporters.export(self._model, to, options)
        if to is not None or options:
            raise RulebridgeError(
                "a template says all that the export holds", "leave out the target and its options"
            )
        from rulebridge.exporters.custom import export_template

        return export_template(self._model, template)

    def predict(self, table: Table) -> pd.Series:
        """Each row's class, on the table's index. It is None where no rule answers."""
        return self._decide(table).labels()

    def predict_proba(self, table: Table) -> pd.DataFrame:
        """Each row's probabilities, with a column for each class; NaN where no rule answers."""
        return self._decide(table).probabilities()

    def fired(self, table: Table) -> pd.Series:
        """The name of the rule that decides each row: its own, `r1`, `r2`, ..., or `otherwise`."""
        return self._decide(table).names()

    def typicality(self, table: Table) -> pd.Series:
        """Under `policy closest`, each row's relative similarity to its closest rule.

        It is 1 for a perfect match, 0 at the rule's threshold, and down to -1 outside it.
        """
        return self._decide(table).typicality()

    def evaluate(self, table: Table, target: str | None = None) -> Evaluation:
        """Score the rules against the table's column `target`, by default the rules' own."""
        from rulebridge.evaluation import evaluate

        if not isinstance(target, str | int | None):
            raise RulebridgeError("`target` is a column's name", "put the classes into the table")
        return evaluate(
            self._model, self._frame(table), str(self.target if target is None else target)
        )

    def _decide(self, table: Table) -> Decisions:
        from rulebridge.evaluation import Decisions

        return Decisions.of(self._model, self._frame(table))

    def _frame(self, table: Table) -> pd.DataFrame:
        from rulebridge.tables.frames import as_frame

        return as_frame(table, self._model.inputs)

    def __str__(self) -> str:
        if self._text is None:
            self._text = print_model(self._model)
        return self._text

    __repr__ = __str__

    def __len__(self) -> int:
        return len(self._model.rules)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._model.rules)

    def __eq__(self, other: object) -> bool:
        return self._model == other._model if isinstance(other, RuleSet) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._model)


def parse(text: str, format: str = "rules", *, filename: str = "<rules>") -> RuleSet:
    """Read rule text. `filename` is what error messages call it."""
    if not isinstance(text, str):
        raise RulebridgeError(f"a {type(text).__name__} is not rule text", "`load` reads a file")
    return RuleSet(choose(format, _READERS, "format")(text, filename), text)


def load(path: files.PathLike) -> RuleSet:
    """Read a `.rules` file."""
    text = files.read_text(path, limit=MAX_SIZE, advice="save it with the encoding UTF-8")
    return parse(text, filename=str(path))
