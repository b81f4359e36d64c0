"""The columns that a query adds to the user's table."""

from collections.abc import Container, Iterable, Mapping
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
        taken = {name.lower() for name in writer.model.attribute}
        prediction, rule = free_name("prediction", taken), free_name("rule", taken)
        probabilities = _by_class("probability", writer, taken)
        # Where it can, a step takes the name of the column that its decision reads.
        others = [*(() if writer.renames_duplicates else taken), rule, *probabilities.values()]
        return cls(
            prediction,
            rule,
            probabilities,
            _by_class("votes", writer, taken),
            free_name("given", taken),
            free_name("decided", taken),
            _of_results(writer.model, prediction, others),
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


def _of_results(model: Model, prediction: str, others: Iterable[str]) -> dict[str, str]:
    """Each has its own name if that is free. A main target called `prediction` is that column."""
    names, taken = {}, {name.lower() for name in (prediction, *others)}
    wanted = {key.lower() for key in model.chain.results}
    for key in model.chain.results:
        name, lower = str(key), key.lower()
        if lower in taken and not (key == model.chain.main.name and name == prediction):
            name += free_name(lower, taken | wanted).removeprefix(lower)
        names[key] = name
        taken.add(name.lower())
    return names


def _by_class(prefix: str, writer: Sql, taken: Container[str]) -> dict[Value, str]:
    """Named after the classes or, where the dialect cannot tell those apart, by position."""
    classes = writer.model.target.classes
    names = [f"{prefix}_{label if isinstance(label, str) else spell(label)}" for label in classes]
    distinct = len({writer.folded(name).lower() for name in names}) == len(names)
    if not distinct or any(writer.name_fault(name) or name.lower() in taken for name in names):
        names = [free_name(f"{prefix}_{number}", taken) for number in range(1, len(names) + 1)]
    return dict(zip(classes, names, strict=True))
