"""The policies. A new one is a module here, and a place in `POLICIES`.

It then parses and predicts. Every export and analysis refuses it until its `Support` names it.
"""

from collections.abc import Mapping

from rulebridge.model.policies.closest import CLOSEST
from rulebridge.model.policies.collecting import ALL, SUM
from rulebridge.model.policies.first import FIRST
from rulebridge.model.policies.policy import CollectingPolicy, CrispPolicy, Policy
from rulebridge.model.policies.vote import VOTE

__all__ = [
    "ALL",
    "CLOSEST",
    "FIRST",
    "PICKING_POLICIES",
    "POLICIES",
    "SUM",
    "VOTE",
    "CollectingPolicy",
    "CrispPolicy",
    "Policy",
]

POLICIES: Mapping[str, Policy] = {
    str(policy): policy for policy in (FIRST, VOTE, CLOSEST, SUM, ALL)
}
#: Those under which one rule decides.
PICKING_POLICIES = {name: own for name, own in POLICIES.items() if not own.is_collecting}
