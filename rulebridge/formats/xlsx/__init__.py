"""Decision tables in Excel. This module names the sheets and the columns of a workbook."""

from enum import StrEnum

from rulebridge.model import ALL, SUM, Kind, Policy, Scale


class SheetName(StrEnum):
    RULES = "Rules"
    FORMULAS = "Formulas"
    DECLARATIONS = "Declarations"
    CASES = "Test cases"
    GUIDE = "How to"


class Heading(StrEnum):
    """The columns that hold no attribute. A result's name follows `then`, `with` and `expect`."""

    NAME = "rule"
    LOCKED = "locked"
    REST = "and also"
    CLASS = "then"
    OUTPUT = "with"
    EXPECTED = "expect"
    DECISION = "for decision"
    WEIGHT = "vote weight"
    THRESHOLD = "like threshold"
    COMMENT = "comment"
    COUNTS = "counts"


#: What stands between `then` and the target's name. So a copied sheet keeps its policy.
COLLECTING_WORDS: dict[Policy, str] = {SUM: "add to", ALL: "list in"}
#: The name of the row that holds what a sum starts from.
START = "start"
#: How a cell spells each test on text or on a list, and its opposite.
NEGATED_TESTS = {
    "starts with": "does not start with",
    "ends with": "does not end with",
    "contains": "does not contain",
    "has": "does not have",
}
FORMULA_HEADINGS = ("name", "formula", "comment", "listed after")
DECLARATION_HEADINGS = ("what", "name", "type", "values", "comment")
#: A further heading there, which an export has only if some attribute has an `ask`.
QUESTION = "question"
TYPE_NAMES: dict[Kind | Scale, str] = {
    kind: "one of" if kind is Kind.NOMINAL else kind.value for kind in (*Kind, *Scale)
}
#: What the threshold column says of a rule under `closest` that has no threshold.
EXACT, EXEMPLAR = "exact", "exemplar"
#: The version that the sheet of declarations states. Format 1 states none, and has no quotes
#: around text that looks like a test on text or that names a column.
CLASSIFIER_FORMAT = "2"
#: That of a workbook with more than a plain classifier, where every name must be declared.
BASE_FORMAT = "3"
