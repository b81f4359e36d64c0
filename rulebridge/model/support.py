"""What an export, an import or an analysis can handle."""

from dataclasses import dataclass

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model.policies import Policy
from rulebridge.model.rule_base import Model


@dataclass(frozen=True, kw_only=True)
class Support:
    """All that is not named here is refused, so that no new feature is taken for an old one.

    A new feature of the language is a field that is off by default, and a check in `require`.
    """

    policies: tuple[Policy, ...]
    #: Whether it takes more than a classifier: formulas, steps, numbers, lists and outputs.
    whole_bases: bool = False

    def covers(self, model: Model) -> bool:
        if not (self.whole_bases or model.is_classifier):
            return False
        return all(decision.policy in self.policies for decision in model.decisions)

    def require(self, model: Model, who: str, advice: str | None = None) -> None:
        """`who` is what the message calls the export or the analysis."""
        model.require_decision()
        for decision in model.decisions:
            if decision.policy not in self.policies:
                supported = " or ".join(f"`policy {policy}`" for policy in self.policies)
                raise RulebridgeError(
                    f"{who} does not support `policy {decision.policy}`",
                    advice or f"it takes rules under {supported}",
                )
        if not self.covers(model):
            raise RulebridgeError(
                f"{who} does not support {_beyond_a_classifier(model)}",
                advice or "it takes one decision that picks a class by testing columns",
            )


def _beyond_a_classifier(model: Model) -> str:
    if len(model.decisions) > 1:
        return "several decisions in one file"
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
