"""Learn IF-THEN rules from a table, edit them as text, and ship them to any engine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulebridge.analysis.checking import check
    from rulebridge.analysis.diffing import diff
    from rulebridge.analysis.simplifying import simplify
    from rulebridge.diagnostics import RulebridgeError, RuleTextError
    from rulebridge.estimators import (
        FCLSClassifier,
        ILAClassifier,
        RulearnerClassifier,
        RuleListClassifier,
    )
    from rulebridge.evaluation import Evaluation
    from rulebridge.explanation import Explanation
    from rulebridge.formats import from_sklearn, load, parse
    from rulebridge.lattices import Lattice, lattice
    from rulebridge.learning import learn
    from rulebridge.refinement import refine
    from rulebridge.reporting import diff_report, report
    from rulebridge.ruleset import RuleSet
    from rulebridge.sources import open_table
    from rulebridge.tables.reading import read_table
    from rulebridge.verification import Verification, verify

__version__ = "0.4.0"
__all__ = [
    "Evaluation",
    "Explanation",
    "FCLSClassifier",
    "ILAClassifier",
    "Lattice",
    "RuleListClassifier",
    "RuleSet",
    "RuleTextError",
    "RulearnerClassifier",
    "RulebridgeError",
    "Verification",
    "check",
    "diff",
    "diff_report",
    "from_sklearn",
    "lattice",
    "learn",
    "load",
    "open_table",
    "parse",
    "read_table",
    "refine",
    "report",
    "simplify",
    "verify",
]

# A name is imported on first use: pandas, numba and scikit-learn take seconds to load.
_HOMES = {
    "Evaluation": "evaluation",
    "FCLSClassifier": "estimators",
    "ILAClassifier": "estimators",
    "Lattice": "lattices",
    "RulearnerClassifier": "estimators",
    "lattice": "lattices",
    "RuleListClassifier": "estimators",
    "RuleSet": "ruleset",
    "RuleTextError": "diagnostics",
    "RulebridgeError": "diagnostics",
    "from_sklearn": "formats",
    "learn": "learning",
    "load": "formats",
    "parse": "formats",
    "read_table": "tables.reading",
    "Verification": "verification",
    "verify": "verification",
    "check": "analysis.checking",
    "diff": "analysis.diffing",
    "simplify": "analysis.simplifying",
    "refine": "refinement",
    "report": "reporting",
    "diff_report": "reporting",
    "open_table": "sources",
    "Explanation": "explanation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulebridge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"rulebridge.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
