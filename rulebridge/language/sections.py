"""Which statements belong to which decision."""

from collections.abc import Sequence

from rulebridge.language.tokens import Node

#: These belong to the whole file, wherever they stand.
SHARED = ("attribute", "let")
#: A decision has each of these at most once, and its comments on them are kept together.
SETTINGS = ("target", "policy", "aim", "costs", "counted", "base", "probability")


def sections(statements: Sequence[Node]) -> list[list[int]]:
    """For each decision, the positions of its statements. A `target` line opens each later one."""
    found: list[list[int]] = [[]]
    has_target = False
    for position, node in enumerate(statements):
        if node.data == "target" and has_target:
            found.append([])
        has_target |= node.data == "target"
        if node.data not in SHARED:
            found[-1].append(position)
    return found
