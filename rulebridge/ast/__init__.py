"""The one immutable tree that learners and readers build, and everything else reads."""

from rulebridge.ast.attributes import Attribute, Domain, Kind, Value, domain_of
from rulebridge.ast.comments import Comments
from rulebridge.ast.conditions import (
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    OneOf,
    Op,
    Or,
    Test,
    all_of,
    tests_in,
)
from rulebridge.ast.model import (
    DEFAULT_NAME,
    Counts,
    Default,
    Expectation,
    Model,
    Policy,
    Rule,
    Target,
)
from rulebridge.ast.normal import Normal, normalise

__all__ = [
    "DEFAULT_NAME",
    "And",
    "AtLeast",
    "Attribute",
    "Between",
    "Comments",
    "Compare",
    "Condition",
    "Counts",
    "Default",
    "Domain",
    "Expectation",
    "Kind",
    "Member",
    "Missing",
    "Model",
    "Normal",
    "Not",
    "OneOf",
    "Op",
    "Or",
    "Policy",
    "Rule",
    "Target",
    "Test",
    "Value",
    "all_of",
    "domain_of",
    "normalise",
    "tests_in",
]
