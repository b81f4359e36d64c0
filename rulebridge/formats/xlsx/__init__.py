"""Decision tables in Excel. This module names the sheets and the columns of a workbook."""

from enum import StrEnum

from rulebridge.model import Kind, Scale


class SheetName(StrEnum):
    RULES = "Rules"
    DECLARATIONS = "Declarations"
    CASES = "Test cases"
    GUIDE = "How to"


class Heading(StrEnum):
    """The columns that hold no attribute. `then` and `expect` are followed by the target's name."""

    NAME = "rule"
    LOCKED = "locked"
    REST = "and also"
    CLASS = "then"
    EXPECTED = "expect"
    WEIGHT = "vote weight"
    THRESHOLD = "like threshold"
    COMMENT = "comment"
    COUNTS = "counts"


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
FORMAT = "2"
