"""Leading reasons as ordinary steps of a rule base, which every writer can therefore export."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from rulebridge._support.diagnostics import RulebridgeError, free_name, log, quote
from rulebridge.analysis.reasons import Side, require_reason_count, require_sum, sides_of
from rulebridge.language.formulas import inline_of
from rulebridge.language.printer import print_inline
from rulebridge.language.spelling import spell_reference
from rulebridge.model import (
    SUM,
    Attribute,
    Compare,
    Condition,
    Decision,
    Default,
    Inline,
    Kind,
    Let,
    Missing,
    Model,
    Op,
    Output,
    Relation,
    Rule,
    Step,
    Target,
    Value,
    all_of,
)
from rulebridge.model.chain import Shadowing
from rulebridge.model.conditions import conjuncts
from rulebridge.model.formulas import Call, Formula, Function, Negative, Number, Reference


def with_reasons(model: Model, number: int) -> Model:
    """With the outputs `reason_1`, `reason_2`, ... Each names a rule of the sum, or is missing."""
    require_reason_count(number)
    names = _Names(model)
    if any(isinstance(own.name, Shadowing) for own in (require_sum(model), model.chain.main)):
        raise RulebridgeError(
            "reasons cannot be added to a decision that tests the column of its own name",
            "give its `target` another name",
        )
    if model.policy is SUM:
        model = _with_sum_as_step(model, names.free(f"{model.name}_total"))
        total, sides = cast(Model, model.chain.giver[model.steps[-1].name]), [Side.FROM_START]
    else:
        total = require_sum(model)
        sides = sides_of(model.chain.main, total.name)
    side = _side_decision(names.free("reason_side"), model.main, sides, total)
    ranking = _Ranking(side, total, names)
    leaders = [ranking.add_place() for _ in range(min(number, len(ranking.terms)))]

    outputs = [names.free(f"reason_{place}", told=True) for place in range(1, number + 1)]
    given = tuple(
        (output, Inline(spell_reference(leader, quoted=True), Reference(leader), Kind.TEXT))
        for output, leader in zip(outputs, leaders, strict=False)
    )
    return replace(
        model,
        steps=(*model.steps, side, *ranking.steps),
        outputs=(*model.outputs, *(Output(Attribute(name, Kind.TEXT)) for name in outputs)),
        rules=tuple(replace(rule, outputs=(*rule.outputs, *given)) for rule in model.rules),
        default=model.default and replace(model.default, outputs=(*model.default.outputs, *given)),
    )


class _Names:
    """Names for new steps. They differ from all others in any letter case, as SQL needs."""

    def __init__(self, model: Model) -> None:
        self._taken = {name.lower() for name in (*model.attribute, *model.chain.results)}

    def free(self, wanted: str, *, told: bool = False) -> str:
        name = free_name(wanted.lower(), self._taken) if wanted.lower() in self._taken else wanted
        if told and name != wanted:
            log.warning(f"the name {quote(wanted)} is taken, so that reason is {quote(name)}")
        self._taken.add(name.lower())
        return name


def _with_sum_as_step(model: Model, name: str) -> Model:
    """A sum has no outputs, so a new main decision takes its name and passes its total on."""
    main = model.main
    total = replace(main, target=replace(main.target, name=name), expectations=(), aim=None)
    default = Default(inline_of(Reference(name)))
    passing = Decision(main.target, (), default, expectations=main.expectations, aim=main.aim)
    return model.with_main(passing, [*model.steps, total])


def _side_decision(name: str, main: Decision, sides: list[Side], total: Model) -> Decision:
    """It has the conditions of the main decision, and says which way the sum counts in a row."""
    start = total.start_value

    def moved(op: Op) -> Condition:
        if not isinstance(start, Inline):
            return Compare(total.name, op, start)
        return _holds(Relation(Reference(total.name), op, cast(Formula, start.definition)))

    rules = [Rule(Missing(total.name), Side.NEITHER.value)]
    default = Side.NEITHER
    for outcome, side in zip(main.outcomes, sides, strict=True):
        own = [outcome.plain] if isinstance(outcome, Rule) else []
        if side is Side.FROM_START:
            rules.append(Rule(all_of([*own, moved(Op.GT)]), Side.HIGHER.value))
            rules.append(Rule(all_of([*own, moved(Op.LT)]), Side.LOWER.value))
        rest = Side.NEITHER if side is Side.FROM_START else side
        if own:
            rules.append(Rule(all_of(own), rest.value))
        else:
            default = rest
    classes = (Side.HIGHER.value, Side.LOWER.value, Side.NEITHER.value)
    return Decision(Target(name, classes), tuple(rules), Default(default.value))


class _Ranking:
    """A decision for each place, which names the greatest term that has no place yet.

    Constant points are tried from the greatest down. A formula's value differs from row to row, so
    at each place a number says what it still has to give: its part in the answer, or 0.
    """

    def __init__(self, side: Decision, total: Model, names: _Names) -> None:
        self._side, self._names = side.name, names
        self._sides = {outcome.label for outcome in side.outcomes}
        #: The rules that can be a reason, by name.
        self.terms = {
            name: rule
            for name, rule in zip(total.names, total.rules, strict=False)
            if any(self._parts(rule))
        }
        self.steps: list[Step] = []
        self._leaders: list[str] = []
        #: For each rule with a formula, the step that says what it still has to give.
        self._left: dict[str, str] = {}

    def add_place(self) -> str:
        """Add the steps for the next place, and return the name of the last."""
        place = len(self._leaders) + 1
        formulas = [name for name, rule in self.terms.items() if isinstance(rule.label, Inline)]
        self._left = {name: self._add_left(name, place) for name in formulas}
        most = self._add_most(place) if formulas else None
        rules = [*self._constant_rules(most), *self._formula_rules(most)]
        name = self._names.free(f"leading_{place}")
        self.steps.append(Decision(Target(name, tuple(self.terms)), tuple(rules)))
        self._leaders.append(name)
        return name

    def _parts(self, rule: Rule) -> Iterator[tuple[Condition, Value]]:
        """Where the rule counts towards the answer, and by how much."""
        points = rule.label
        if isinstance(points, Inline):
            lowered = inline_of(Negative(cast(Formula, points.definition)))
            parts: dict[Side, Value] = {Side.HIGHER: points, Side.LOWER: lowered}
        else:
            points = cast(float, points)
            parts = {Side.HIGHER if points > 0 else Side.LOWER: abs(points)} if points else {}
        for side, part in parts.items():
            if side in self._sides:
                yield _both(Compare(self._side, Op.EQ, side.value), rule.plain), part

    def _constant_rules(self, most: str | None) -> Iterator[Rule]:
        parts = [
            (name, condition, part)
            for name, rule in self.terms.items()
            if name not in self._left
            for condition, part in self._parts(rule)
        ]
        for name, condition, part in sorted(parts, key=lambda each: -cast(float, each[2])):
            is_open = [Compare(leader, Op.NE, name) for leader in self._leaders]
            leads = [] if most is None else [Compare(most, Op.LE, part)]
            yield Rule(_both(condition, *is_open, *leads), name)

    def _formula_rules(self, most: str | None) -> Iterator[Rule]:
        for name, left in self._left.items():
            leads = _holds(Relation(Reference(left), Op.GE, Reference(str(most))))
            yield Rule(_both(Compare(left, Op.GT, 0), leads), name)

    def _add_left(self, name: str, place: int) -> str:
        if place == 1:
            rules = [Rule(condition, part) for condition, part in self._parts(self.terms[name])]
        else:
            has_no_place = Compare(self._leaders[-1], Op.NE, name)
            rules = [Rule(has_no_place, inline_of(Reference(self._left[name])))]
        target = Target(self._names.free(f"{name}_left_{place}"), (), Kind.NUMBER)
        self.steps.append(Decision(target, tuple(rules), Default(0)))
        return target.name

    def _add_most(self, place: int) -> str:
        greatest = Call(Function.MAX, (Number(0), *map(Reference, self._left.values())))
        self.steps.append(Let(self._names.free(f"most_left_{place}"), Kind.NUMBER, greatest))
        return self.steps[-1].name


def _holds(relation: Relation) -> Condition:
    return Compare(Inline(print_inline(relation), relation, Kind.BOOLEAN), Op.EQ, True)


def _both(*conditions: Condition) -> Condition:
    """One flat `and`."""
    return all_of([part for own in conditions for part in conjuncts(own)])
