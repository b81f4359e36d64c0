"""The other steps of a rule base, as columns from which one of its decisions can be learned."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from rulebridge._support.diagnostics import listing, log, quote
from rulebridge.language.printer import print_has
from rulebridge.learning.examples import Examples, Training
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import (
    Attribute,
    Decision,
    Expectation,
    Has,
    Inline,
    Kind,
    Model,
    Rule,
    Step,
    Target,
    Value,
    values_in,
)
from rulebridge.model.conditions import Missing
from rulebridge.model.derived import written_names
from rulebridge.runtime import Decisions
from rulebridge.runtime.steps import results_of_rows, run_steps
from rulebridge.tables.columns import Categories, Column, missing_in
from rulebridge.tables.frames import names_of


@dataclass(frozen=True)
class Derived:
    """Results of steps on a table, by the names that a rule tests."""

    attributes: Mapping[str, Attribute]
    columns: Mapping[str, Column]
    #: Those that a new condition may test.
    usable: list[str]


class Surroundings:
    """`decision` is one of the decisions of `model`, or a new one that has no rules yet."""

    def __init__(self, model: Model, decision: Decision) -> None:
        self._model, self._decision = model, decision
        own = [model.main] if model.outcomes else []
        self._others: list[Step] = [s for s in (*model.steps, *own) if s.name != decision.name]
        #: The names that the steps give. Each hides a table's column of that name.
        self.names = {given.name for step in self._others for given in step.gives}

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """Those that the decision may use, since they do not use it."""
        later = {given.name for given in self._decision.gives}
        kept = self._others
        while users := [s for s in kept if later.intersection(written_names(s.uses))]:
            later = {given.name for step in users for given in step.gives}
            kept = [step for step in kept if step.name not in later]
        return tuple(kept)

    def encoded(self, examples: Examples, ignore: Iterable[str] = ()) -> Dataset:
        """The table's own columns, but for those that a step hides."""
        training = examples.training
        own = replace(training, ignore=[name for name in training.ignore if name not in self.names])
        hidden = self.names.intersection(names_of(examples.frame)) - {training.target}
        return replace(examples, training=own).encoded({*ignore, *hidden})

    def whole(self, flat: Model) -> Model:
        """A decision that tests the steps' results, with those steps and just the columns.

        Any steps of its own come after the others.
        """
        columns = {**self._model.attribute} | {
            own.name: own
            for own in flat.attributes
            if own.name not in self.names and not isinstance(own.name, Inline)
        }
        return replace(flat, attributes=tuple(columns.values()), steps=(*self.steps, *flat.steps))

    def derived(self, frame: pd.DataFrame, training: Training) -> Derived:
        """All that the decision uses, and all else that can be worked out from the table."""
        needed = [n for n in self._decision.uses if n in self.names or isinstance(n, Inline)]
        offered = self._offered(set(names_of(frame)), {training.target, *training.weight_column})
        wanted = list(dict.fromkeys([*offered, *needed]))
        if not wanted:
            return Derived({}, {}, [])
        model = self._using(wanted).pruned
        inputs = Decisions.of_part(model, frame).columns
        found = run_steps(model.chain, inputs, len(frame), model.flat.uses).results
        attributes, columns = {}, {}
        for name, key in zip(wanted, model.flat.uses, strict=True):
            attributes[name], columns[name] = (
                replace(model.chain.attribute[key], name=name),
                found[key],
            )
        usable = [
            name
            for name in offered
            if not {*written_names((name,))} & {*training.ignore}
            and not missing_in(columns[name]).all()
        ]
        return Derived(attributes, columns, usable)

    def expectations(self, names: list[str]) -> tuple[Expectation, ...]:
        """The decision's `expect` lines that give its class, with these results as cells."""
        decision = self._decision
        lines = [
            (line, decision.expected(line).get(decision.name)) for line in decision.expectations
        ]
        cases = [
            replace(line, label=label, results=())
            for line, label in lines
            if isinstance(label, Value)
        ]
        if not (names and cases):
            return tuple(cases)
        model, rows = self._using(names), [dict(line.row) for line in cases]
        values = results_of_rows(model, rows, model.flat.uses).values()
        for name, column in zip(names, values, strict=True):
            for row, value in zip(rows, column, strict=True):
                if isinstance(value, Value):
                    row[name] = value
                else:
                    row.pop(name, None)
        return tuple(
            replace(line, row=tuple(row.items())) for line, row in zip(cases, rows, strict=True)
        )

    def _offered(self, at_hand: set[str], forbidden: set[str]) -> list[str]:
        """The results that need only columns `at_hand`, and none of the `forbidden` ones."""
        chain, offered, lacking = self._using([]).chain, list[str](), dict[str, None]()
        for step in self.steps:
            inputs = chain.inputs_of([chain.key(step.name)])
            if absent := [name for name in inputs if name not in at_hand]:
                lacking |= dict.fromkeys(absent)
            elif forbidden.isdisjoint(inputs):
                offered += (name for given in step.gives for name in _testable(given))
        if lacking:
            names = listing(map(quote, lacking))
            log.warning(f"left out the steps that need {names}, which the table lacks")
        return offered

    def _using(self, names: list[str]) -> Model:
        """The steps, and a decision that does nothing but use these names."""
        rules = tuple(Rule(Missing(name), True) for name in names)
        target = Target(self._decision.name, (True,))
        return Model(target, rules, attributes=self._model.attributes, steps=self.steps)


def _testable(result: Attribute) -> Iterator[str]:
    """A list is tested for each class that it may hold."""
    if not result.is_list:
        yield result.name
    for value in result.values if result.is_list else ():
        test = Has(result.name, value)
        yield Inline(print_has(test), test, Kind.BOOLEAN)


def for_learning(attribute: Attribute, column: Column) -> tuple[Attribute, Column]:
    """Levels in their declared order, and categories with those that are new."""
    if not isinstance(column, Categories):
        return attribute, column
    new = sorted(set(column.values).difference(attribute.values))
    if new and attribute.kind is Kind.ORDERED:
        levels = listing(map(quote, new), 5)
        log.warning(f"no rule can name {levels} until {quote(attribute.name)} declares its place")
    if attribute.kind is Kind.NOMINAL:
        attribute = replace(attribute, values=(*attribute.values, *new))
    return attribute, column.recoded(attribute.values or tuple(sorted(column.values)))


def with_named_values(attributes: tuple[Attribute, ...], decision: Decision) -> list[Attribute]:
    """The declarations, with any further values that the decision's rules name."""
    named: dict[str, list[Value]] = {}
    for test in decision.tests:
        named.setdefault(test.attribute, []).extend(values_in(test))
    return [
        replace(own, values=tuple(dict.fromkeys([*own.values, *named.get(own.name, ())])))
        if own.values
        else own
        for own in attributes
    ]
