"""What an export, an import or an analysis can handle."""

from dataclasses import dataclass

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.model.policies import Policy
from rulebridge.model.rule_base import Model


@dataclass(frozen=True, kw_only=True)
class Support:
    """All that is not named here is refused, so that no new feature is taken for an old one.

    A new feature of the language is a field that is off by default, and a check in `require`.
    """

    policies: tuple[Policy, ...]

    def covers(self, model: Model) -> bool:
        return model.policy in self.policies

    def require(self, model: Model, who: str, advice: str | None = None) -> None:
        """`who` is what the message calls the export or the analysis."""
        if not self.covers(model):
            supported = " or ".join(f"`policy {policy}`" for policy in self.policies)
            raise RulebridgeError(
                f"{who} does not support `policy {model.policy}`",
                advice or f"it takes rules under {supported}",
            )
