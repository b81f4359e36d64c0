"""The rule bases that PMML holds: a plain classifier, or one sum with its formulas."""

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.formats import WRITABLE
from rulebridge.formats.pmml.writer.fields import MAX_FIELDS
from rulebridge.model import ALL, SUM, Let, Model
from rulebridge.model.derived import written_names

#: The most decisions that are tried, to name one that would fit by itself.
_MOST_TRIED = 20


def require_fit(model: Model) -> None:
    if (obstacle := _obstacle(model)) is not None:
        raise RulebridgeError(f"the pmml export does not support {obstacle}", _way_on(model))
    if len(model.inputs) > MAX_FIELDS:
        message = (
            f"PMML engines such as JPMML load no model that tests over {MAX_FIELDS:,} attributes"
        )
        raise RulebridgeError(message, "test fewer")


def _obstacle(model: Model) -> str | None:
    if model.is_classifier:
        return None
    if len(model.decisions) > 1:
        names = listing([quote(decision.name) for decision in model.decisions], 5)
        return f"several decisions in one file ({names}), as it writes one Scorecard or rule set"
    if model.policy is SUM:
        lets = (step for step in model.steps if isinstance(step, Let))
        later = [let.name for let in lets if model.name in written_names(let.uses)]
        return f"a `let` that uses the score, as {quote(later[0])} does" if later else None
    if model.policy is ALL:
        return "`policy all`"
    if model.target.is_number:
        return f"a number under `policy {model.policy}`, since a scorecard is a `policy sum`"
    if model.outputs:
        return "`output` lines"
    if model.probability is not None:
        return "a `probability` line"
    if model.steps:
        return "`let` lines, except under `policy sum`"
    if model.is_flat:
        return "an `expect` line that names a result, or expects none"
    formula = next(name for name in model.uses if name not in model.attribute)
    return f"{quote(formula)}, or any formula, except under `policy sum`"


def _way_on(model: Model) -> str:
    """The decisions that would fit by themselves, and the formats that take the whole."""
    formats = [
        name for name, own in WRITABLE.items() if name != "pmml" and own.support.covers(model)
    ]
    advice = f"export to {listing(formats)} instead"
    for decision in model.decisions[::-1][:_MOST_TRIED]:
        if _obstacle(model.decision(decision.name)) is None:
            return (
                f"export just {quote(decision.name)}, by naming it with `--decision`, or {advice}"
            )
    return advice
