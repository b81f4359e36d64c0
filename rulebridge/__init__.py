"""Learn IF-THEN rules from a table, edit them as text, and ship them to any engine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulebridge._support.diagnostics import RulebridgeError, RuleTextError
    from rulebridge.analysis.check import check
    from rulebridge.analysis.diff import diff
    from rulebridge.analysis.explain import Explanation
    from rulebridge.analysis.simplify import simplify
    from rulebridge.formats.loading import from_sklearn, load, parse
    from rulebridge.formats.verify import Verification, verify
    from rulebridge.learning.estimators import (
        FCLSClassifier,
        ILAClassifier,
        PointsClassifier,
        PointsRegressor,
        RulearnerClassifier,
        RuleListClassifier,
    )
    from rulebridge.learning.lattice import Lattice, lattice
    from rulebridge.learning.learn import learn
    from rulebridge.learning.refine import refine
    from rulebridge.pages.report import diff_report, report
    from rulebridge.ruleset import RuleSet
    from rulebridge.runtime import Evaluation
    from rulebridge.sources import open_table
    from rulebridge.tables.read_table import read_table

__version__ = "0.4.0"
__all__ = [
    "Evaluation",
    "Explanation",
    "FCLSClassifier",
    "ILAClassifier",
    "Lattice",
    "PointsClassifier",
    "PointsRegressor",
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
    "Evaluation": "runtime",
    "FCLSClassifier": "learning.estimators",
    "ILAClassifier": "learning.estimators",
    "Lattice": "learning.lattice",
    "PointsClassifier": "learning.estimators",
    "PointsRegressor": "learning.estimators",
    "RulearnerClassifier": "learning.estimators",
    "lattice": "learning.lattice",
    "RuleListClassifier": "learning.estimators",
    "RuleSet": "ruleset",
    "RuleTextError": "_support.diagnostics",
    "RulebridgeError": "_support.diagnostics",
    "from_sklearn": "formats.loading",
    "learn": "learning.learn",
    "load": "formats.loading",
    "parse": "formats.loading",
    "read_table": "tables.read_table",
    "Verification": "formats.verify",
    "verify": "formats.verify",
    "check": "analysis.check",
    "diff": "analysis.diff",
    "simplify": "analysis.simplify",
    "refine": "learning.refine",
    "report": "pages.report",
    "diff_report": "pages.report",
    "open_table": "sources",
    "Explanation": "analysis.explain",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulebridge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"rulebridge.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
