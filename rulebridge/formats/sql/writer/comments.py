"""The comments that an export has of its own, so that reading it back can leave them out."""

import re

from rulebridge.formats import tags
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import CLOSEST, FIRST, VOTE, Domain

_POLICIES = {
    FIRST: "The first WHEN that holds decides.",
    VOTE: "Each rule that holds adds its weight to its class, and the first highest total wins.",
    CLOSEST: "Each rule scores from -1 to 1 by its distance from the row, and the first "
    "highest wins.",
}
_UNTESTED = "This dialect is written from its manual, and rulebridge has not run it."
_MISSING = "NULL, NaN and empty text are missing values."
HEAVIEST = "The winner's heaviest rule that holds."
GUARD = "This keeps every row. It fails if the table already has a column that the query adds."

TITLE = re.compile(r"Decision rules for (.*), exported by rulebridge for .*\.")
#: Under `vote` the code groups the rules by class. This tag keeps their place in the list.
POSITION = re.compile(r"@position (\d{1,9})")
_OWN = re.compile(
    "|".join(map(re.escape, [*_POLICIES.values(), _UNTESTED, _MISSING, HEAVIEST, GUARD]))
    + rf"|{TITLE.pattern}|For this many rules, run this first: SET .*"
    + r"|(Number|Text|Boolean|Date) columns: .*|The probability of the class .*\."
)


def header(writer: Sql) -> list[str]:
    """The footer stands here too, since a bare expression must not end in a comment."""
    model = writer.model
    used = [d for d in Domain if d in model.inputs.values() and d is not Domain.ANY]
    return [
        *tags.escaped(model.header),
        f"Decision rules for {model.target.name}, exported by rulebridge for {writer.language}.",
        *[_UNTESTED] * (not writer.tested),
        *[f"For this many rules, run this first: {writer.setting}"] * bool(writer.setting),
        _POLICIES[model.policy_in_effect],
        _MISSING,
        *(f"{domain.capitalize()} columns: {writer.types[domain]}." for domain in used),
        *tags.declarations(model),
        *tags.escaped(model.footer),
    ]


def remarks(writer: Sql, *, named: bool) -> dict[str, list[str]]:
    """The comment lines of each outcome, by its name. `named` says that the code has the names."""
    model, lines = writer.model, {}
    grouped = model.policy is VOTE and bool(model.rules)
    for position, name in enumerate(model.names):
        lines[name] = tags.remarks(model, position, named=named and not grouped)
        if grouped and position < len(model.rules) and name != f"r{position + 1}":
            lines[name].append(f"@position {position + 1}")
    return lines


def is_own(line: str) -> bool:
    return bool(_OWN.fullmatch(" ".join(line.split())))
