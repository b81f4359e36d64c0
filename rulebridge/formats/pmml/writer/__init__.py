"""PMML 4.4: a classifier as a RuleSetModel that chooses by `firstHit`, and a sum as a Scorecard."""

import re
from dataclasses import replace
from typing import Any

from rulebridge._support.templating import render
from rulebridge._support.xmltree import parse_xml
from rulebridge.formats import tags
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.pmml.vocabulary import element_checksum
from rulebridge.formats.pmml.writer.expressions import TYPES, Expressions, Predicates
from rulebridge.formats.pmml.writer.limits import require_fit
from rulebridge.formats.pmml.writer.scorecard import Scorecard
from rulebridge.formats.writing.writer import tags_beside_classes
from rulebridge.model import FIRST, SUM, Model, Value

__all__ = ["Expressions", "export_pmml"]

#: Keeps the place of the checksums, until the code is there. XML cannot hold it.
_CHECKSUMS = "\0"
#: A day of the calendar, with or without a time.
DAY_PATTERN = (
    r"^(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    r"|(0[13578]|1[02])-31)|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
    r"-02-29)((T|\s).*)?$"
)


def export_pmml(model: Model, *, name: str | None = None) -> str:
    require_fit(model)
    if model.policy is not model.policy_in_effect:
        model = replace(model, policy=model.policy_in_effect)
    write = _scorecard if model.policy is SUM else _rule_set
    code = write(
        model,
        types=TYPES,
        day_pattern=DAY_PATTERN,
        name=name or model.target.name,
        counted=_counted(model),
        checksums=_CHECKSUMS,
    )
    return code.replace(_CHECKSUMS, " ".join(_checksums(code, model).lines()), 1)


def _rule_set(model: Model, **context: Any) -> str:
    # Under `first`, predicates hold the conditions. Under the other policies, derived fields do.
    writer = Predicates(model) if model.policy is FIRST else Expressions(model)
    return writer.render(
        "pmml",
        fields=writer.fields,
        # Attributes have their own place here.
        expectations=tags_beside_classes(replace(model, attributes=())),
        label_type=_label_type(model),
        **context,
    )


def _scorecard(model: Model, **context: Any) -> str:
    card = Scorecard(model)
    return render(
        "pmml/sum.j2",
        model=model,
        card=card,
        write=card.write,
        fields=card.write.fields,
        expectations=tags.of_step(model.main, model),
        label_type="double",
        **context,
    )


def _checksums(code: str, model: Model) -> Checksums:
    """The user's text holds no raw `<`, so all that these patterns find is our own."""
    definitions = re.findall("<DefineFunction .*?</DefineFunction>", code, re.DOTALL)
    functions = [parse_xml(definition)[0] for definition in definitions]
    helpers = [(function.get("name"), element_checksum(function)) for function in functions]
    return Checksums.of(model.policy, helpers, re.findall("<!--(.*?)-->", code))


def _counted(model: Model) -> list[tuple[str, dict[Value, float]]]:
    """The name and the probabilities of each outcome whose probabilities come from its counts."""
    if not model.has_probabilities:
        return []
    counted = {id(outcome) for outcome in model.policy.counted_outcomes(model)}
    return [
        (name, dict(zip(model.target.classes, model.probabilities(outcome), strict=True)))
        for name, outcome in zip(model.names, model.outcomes, strict=True)
        if outcome.counts and id(outcome) in counted
    ]


def _label_type(model: Model) -> str:
    """JPMML's integers have 32 bits."""
    classes = model.target.classes
    small = all(type(label) is int and abs(label) < 2**31 for label in classes)
    return "integer" if small else TYPES[model.target.domain]
