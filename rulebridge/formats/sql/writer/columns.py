"""The columns that a query adds to the user's table."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from rulebridge._support.diagnostics import free_name
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.language.spelling import spell
from rulebridge.model import Model, Value


@dataclass(frozen=True)
class Added:
    """Names that no attribute has, in any letter case."""

    prediction: str
    rule: str
    probabilities: Mapping[Value, str]
    votes: Mapping[Value, str]
    #: What the query calls the table.
    given: str
    #: And the subquery that adds to it.
    decided: str
    #: The column of each let, target and output, by its key in the chain.
    results: Mapping[str, str]

    @classmethod
    def by(cls, writer: Sql) -> "Added":
        model = writer.model
        columns = {name.lower() for name in model.attribute}
        results = _of_results(writer, set() if writer.renames_duplicates else columns)
        taken = columns.union(name.lower() for name in results.values())
        target = results[model.chain.main.name]
        if target.lower() == "prediction" and target.lower() not in columns:
            # The target's column is the prediction.
            results[model.chain.main.name] = prediction = "prediction"
        else:
            prediction = free_name("prediction", taken)
        if model.is_classifier and target.lower() not in columns:
            taken.discard(target.lower())
        return cls(
            prediction,
            free_name("rule", taken),
            _by_class("probability", writer, taken),
            _by_class("votes", writer, taken),
            free_name("given", taken),
            free_name("decided", taken),
            results,
        )

    def names(self, model: Model, *, rule: bool, probabilities: bool) -> list[str]:
        """Those that a query has under these options."""
        if not (rule or probabilities):
            return [self.prediction]
        voters = {each.label for each in model.rules} if model.policy.is_weighted else set()
        return [
            self.prediction,
            self.rule,
            *(self.probabilities.values() if probabilities else ()),
            *(name for label, name in self.votes.items() if label in voters),
        ]


def _of_results(writer: Sql, columns: set[str]) -> dict[str, str]:
    """Each has its own name, unless that differs only in letter case from an earlier one."""
    names, taken = {}, set(columns)
    for key in writer.model.chain.results:
        free = free_name(key.lower(), taken)
        names[key] = str(key) + free.removeprefix(key.lower())
        taken.add(free)
    return names


def _by_class(prefix: str, writer: Sql, taken: Container[str]) -> dict[Value, str]:
    """Named after the classes or, where the dialect cannot tell those apart, by position."""
    classes = writer.model.target.classes
    names = [f"{prefix}_{label if isinstance(label, str) else spell(label)}" for label in classes]
    distinct = len({writer.folded(name).lower() for name in names}) == len(names)
    if not distinct or any(writer.name_fault(name) or name.lower() in taken for name in names):
        names = [free_name(f"{prefix}_{number}", taken) for number in range(1, len(names) + 1)]
    return dict(zip(classes, names, strict=True))
