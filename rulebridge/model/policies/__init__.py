"""The policies. A new one is a module here, and a place in `POLICIES`.

It then parses and predicts. Every export and analysis refuses it until its `Support` names it.
"""

from collections.abc import Mapping

from rulebridge.model.policies.closest import CLOSEST
from rulebridge.model.policies.first import FIRST
from rulebridge.model.policies.policy import CrispPolicy, Policy
from rulebridge.model.policies.vote import VOTE

__all__ = ["CLOSEST", "FIRST", "POLICIES", "VOTE", "CrispPolicy", "Policy"]

POLICIES: Mapping[str, Policy] = {str(policy): policy for policy in (FIRST, VOTE, CLOSEST)}
