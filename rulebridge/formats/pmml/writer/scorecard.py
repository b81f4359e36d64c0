"""A `policy sum` decision as the Characteristics of a Scorecard.

An engine starts from the initial score, and adds the first Attribute that holds in each
Characteristic. So rules that keep their order, and share a Characteristic only if they exclude each
other, are added just as the rules add them.
"""

from dataclasses import dataclass, field, replace

from rulebridge.formats.pmml.bins import Unclaimed, binned
from rulebridge.formats.pmml.vocabulary import NO_POINTS
from rulebridge.formats.pmml.writer.expressions import TYPES, Predicates
from rulebridge.formats.pmml.writer.fields import MAX_FIELDS
from rulebridge.formats.pmml.writer.formulas import Formulas
from rulebridge.formats.writing.writer import claim
from rulebridge.language.formulas import inline_of
from rulebridge.model import (
    DEFAULT_NAME,
    NO_NUMBER,
    Default,
    Domain,
    Inline,
    Let,
    Model,
    Normal,
    Relation,
    Rule,
    Value,
)
from rulebridge.model.formulas import Reference, inner_formulas
from rulebridge.model.value_set import ValueSet

_TRUE = "<True/>"


@dataclass(frozen=True)
class Derived:
    name: str
    type: str
    code: str
    comments: tuple[str, ...] = ()
    #: Whether it is a formula inside a rule, and so no `let`.
    is_inline: bool = False


@dataclass(frozen=True)
class Bin:
    """An Attribute. Its points are a number, or the code of a ComplexPartialScore."""

    predicate: str
    points: Value
    outcome: Rule | Default | None = None


@dataclass(frozen=True)
class Characteristic:
    name: str
    bins: list[Bin] = field(default_factory=list)


class Scorecard:
    def __init__(self, model: Model) -> None:
        self._model, self.write, self._predicates = model, Formulas(model), Predicates(model)
        self._predicates.fields = self._fields = self.write.fields
        if len(model.steps) >= MAX_FIELDS:
            reason = f"engines such as JPMML load no model with over {MAX_FIELDS:,} outputs"
            raise self.write.refusal(reason, "use fewer `let` lines")
        steps = (step for step in model.chain.steps if isinstance(step, Let) and _has_field(step))
        lets = {let.name: let for step in steps for let in _with_sides_named(step)}
        self.derived = list(map(self._derived, lets.values()))
        #: The name, type and code of the output for each let.
        self.outputs = [self._output(let) for let in model.steps if isinstance(let, Let)]
        self._names: set[str] = set()
        self.characteristics = self._of_rules()
        self.initial_score = model.start_value
        if model.default is not None or isinstance(model.start_value, Inline):
            self.initial_score = 0
            self.characteristics.insert(0, self._opening())

    def _derived(self, let: Let) -> Derived:
        type = "boolean" if let.gives[0].domain is Domain.BOOLEAN else "double"
        name, code = self._fields.tested(let.name), self.write.definition(let)
        return Derived(name, type, code, tuple(let.comments), isinstance(let.name, Inline))

    def _output(self, let: Let) -> tuple[str, str, str]:
        domain, code = let.gives[0].domain, self.write.reference(let.name)
        if domain is Domain.DATE:
            code = self.write.helper("isoDate", code)
        return self._fields.value[let.name], TYPES[domain], code

    def _of_rules(self) -> list[Characteristic]:
        model, characteristics = self._model, list[Characteristic]()
        last, unclaimed = None, Unclaimed()
        for name, rule, condition in zip(model.names, model.rules, model.conditions, strict=False):
            tested = binned(condition)
            if tested is None:
                characteristics.append(self._characteristic(name))
                predicate = self._fires(name, self._holds(condition))
            else:
                if tested != last or not unclaimed.take_whole(ValueSet.of(condition)):
                    characteristics.append(self._characteristic(str(tested)))
                    unclaimed = Unclaimed()
                    unclaimed.take(ValueSet.of(condition))
                predicate = self._predicates.all_of(self._predicates.terms(condition))
            characteristics[-1].bins.append(Bin(predicate, self._points(rule.label), rule))
            last = tested
        # A Characteristic in which no Attribute holds is an error.
        for characteristic in characteristics:
            characteristic.bins.append(Bin(_TRUE, 0))
        return characteristics

    def _opening(self) -> Characteristic:
        """A start that `initialScore` cannot hold: a formula, or one that `otherwise` replaces."""
        model, opening = self._model, self._characteristic("start")
        start = self._points(model.start_value)
        if model.default is None:
            opening.bins.append(Bin(_TRUE, start))
            return opening
        some = self.write.fold("or", list(map(self._holds, model.conditions)) or [self.write.never])
        none = self._fires(DEFAULT_NAME, self.write.call("not", [some]))
        opening.bins.append(Bin(none, self._points(model.default.label), model.default))
        opening.bins.append(Bin(_TRUE, start))
        return opening

    def _characteristic(self, name: str) -> Characteristic:
        return Characteristic(claim(name, self._names))

    def _holds(self, condition: Normal) -> str:
        return self.write.all_of(self.write.terms(condition))

    def _fires(self, rule: str, code: str) -> str:
        """A predicate on a new derived field, since a Characteristic may test only one field."""
        name = self._fields.of("fires", rule)
        self.derived.append(Derived(name, "boolean", code))
        return self.write.element("SimplePredicate", field=name, operator="equal", value="true")

    def _points(self, value: Value) -> Value:
        if value == NO_NUMBER:
            return f'<Constant dataType="double">{NO_POINTS}</Constant>'
        if isinstance(value, Inline):
            name = self._fields.tested(value)
            return self.write.element("FieldRef", field=name, mapMissingTo=NO_POINTS)
        return value


def _with_sides_named(let: Let) -> list[Let]:
    """A relation asks first whether each side is missing, and a formula should stand only once."""
    if not isinstance(relation := let.definition, Relation):
        return [let]
    names = {
        side: inline_of(side) for side in (relation.left, relation.right) if inner_formulas(side)
    }
    left, right = (
        Reference(names[s]) if s in names else s for s in (relation.left, relation.right)
    )
    named = replace(let, definition=Relation(left, relation.op, right))
    return [*(name.as_let for name in names.values()), named]


def _has_field(let: Let) -> bool:
    """A formula inside a rule needs none if it is only a name, or the word `missing`."""
    if not isinstance(let.name, Inline):
        return True
    return let.name != NO_NUMBER and not isinstance(let.definition, Reference)
