"""What the Prolog writer and reader share: which clauses are helpers, and their normal form."""

import re
from collections.abc import Iterable, Sequence

from rulebridge.formats.checksums import checksum
from rulebridge.model import CLOSEST, FIRST, VOTE

RULES = {FIRST: "decision_rule/3", VOTE: "voting_rule/4", CLOSEST: "graded_rule/4"}
CHECKSUMS = "helper_checksums/1"
DECLARATIONS = {
    "attribute_type/2",
    "attribute_question/2",
    "tested_attributes/1",
    "target/1",
    "listed_values/2",
    CHECKSUMS,
}
VOTING = {"declared_class/1", "default_class/1"}
CHAINING = {"conclusion/2", "logistic/4", "output/2", "source_text/2"}
#: The predicates that are no helpers, apart from those of the conclusions.
EDITABLE = {*RULES.values(), *DECLARATIONS, *VOTING, *CHAINING}
#: What the checksums of a whole rule base have in place of a policy.
CHAIN = "chain"

TOKEN = re.compile(
    r"""
    %[^\r\n]* | /\*.*?\*/
    | 0'. | '(?:[^'\\]|\\.|'')*' | "(?:[^"\\]|\\.)*"
    | \d+\.\d+(?:[eE][-+]?\d+)? | \w+
    | \\\+\(  # without a space, the commas inside would part arguments
    | [-+*/\\^<>=~:.?@#&$]+ | \S
    """,
    re.VERBOSE | re.DOTALL,
)
#: The first clause of an export. What `--name` puts before each predicate is its group.
_ENTRY_POINT = re.compile(r"^([a-z]\w*_)?classify\(", re.MULTILINE)


def prefix_in(code: str) -> str:
    """The prefix of an export's predicates, which is empty without `--name`."""
    return min(_ENTRY_POINT.findall(code), key=len, default="")


def is_comment(token: str) -> bool:
    return token.startswith(("%", "/*"))


def normal_form(tokens: Iterable[str]) -> str:
    """A clause apart from its layout, its comments and the names of its variables."""
    numbers: dict[str, int] = {}
    words: list[str] = []
    for token in tokens:
        if token[0] == "_" or token[0].isupper():
            # Each `_` is a variable of its own.
            variable = f"_ {len(words)}" if token == "_" else token
            words.append(f"V{numbers.setdefault(variable, len(numbers))}")
        elif not is_comment(token):
            words.append(token)
    return " ".join(words)


def helper_checksum(guards: Sequence[str], clause: str) -> str:
    """`guards` has each open `:- if` around the clause, with its `:- else` once that is passed.

    All are in normal form.
    """
    return checksum("\n".join([*guards, clause]))
