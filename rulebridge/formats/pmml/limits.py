"""The rule bases that PMML holds: a plain classifier, or a sum with its formulas."""

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.formats import WRITABLE
from rulebridge.model import SUM, Model


def require_fit(model: Model) -> None:
    if not model.is_classifier:
        raise refusal(model, _beyond_a_classifier(model))


def refusal(model: Model, what: str) -> RulebridgeError:
    """It names the decisions that would fit by themselves, and the formats that take the whole."""
    formats = [
        name for name, own in WRITABLE.items() if name != "pmml" and own.support.covers(model)
    ]
    advice = f"export to {listing(formats)} instead"
    if len(model.decisions) > 1 or model.pruned is not model:
        fitting = (
            d.name for d in reversed(model.decisions) if model.decision(d.name).is_classifier
        )
        if (name := next(fitting, None)) is not None:
            advice = f"export just {quote(name)} with `--decision`, or {advice}"
    return RulebridgeError(f"the pmml export does not support {what}", advice)


def _beyond_a_classifier(model: Model) -> str:
    if len(model.decisions) > 1:
        return "several decisions in one file"
    if model.policy is SUM:
        return "`policy sum`"
    if model.steps:
        return "`let` lines"
    if model.target.is_number:
        return "a target that is a number"
    if model.outputs:
        return "`output` lines"
    if model.probability is not None:
        return "a `probability` line"
    if model.is_flat:
        return "an `expect` line that names a result, or expects none"
    return quote(next(name for name in model.uses if name not in model.attribute))
