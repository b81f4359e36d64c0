"""How JRip, PART and J48 lay out their models, between the heading and the count at the end."""

import re
from collections.abc import Sequence

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.printed import DEEPEST, Line, rejoined
from rulebridge.formats.weka.words import WHOLE, Arm, Leaf, Words
from rulebridge.model import Op

_JRIP_RULE = re.compile(r"(?:\((.+?)\) +)?=> (.+)")
_BARS = re.compile(r"(?:\|\s+)*")
_SUBTREE = re.compile(r"Sub[Tt]ree \[(S[0-9]+)\]:?")
_REFERENCE = re.compile(r"(.+?) ?:? ?\[(S[0-9]+)\]")


def jrip(words: Words, lines: Sequence[Line]) -> tuple[list[Arm], str | None]:
    """The rules, and the name of their target."""
    source, arms, target = words.source, [], None
    for number, line in lines:
        if not (match := _JRIP_RULE.fullmatch(line)):
            raise source.error(number, "this is not a rule of JRip", WHOLE)
        verdict, rows, wrong = words.counted(number, match[2])
        named = (name for name in source.columns if verdict.startswith(f"{name}="))
        target = target or max(named, key=len, default=verdict.partition("=")[0])
        if not verdict.startswith(f"{target}=") or verdict == f"{target}=":
            raise source.error(number, f"this rule gives no class of {quote(target)}", WHOLE)
        pieces = match[1].split(") and (") if match[1] else []
        texts = rejoined(pieces, ") and (", words.is_known) if source.columns else pieces
        leaf = Leaf(number, verdict[len(target) + 1 :], rows, wrong)
        arms.append(Arm([words.test(number, text) for text in texts], leaf))
    return arms, target


def part(words: Words, lines: Sequence[Line]) -> list[Arm]:
    arms, tests = [], []
    for number, line in lines:
        if line.endswith(" AND"):
            tests.append(words.test(number, line.removesuffix(" AND")))
            continue
        last = words.ending(number, line)
        if tests and not last.tests:
            raise words.source.error(number, "the rule before this line has no class", WHOLE)
        arms.append(Arm([*tests, *last.tests], last.leaf))
        tests = []
    if tests:
        raise words.source.error(tests[-1].line, "this rule has no class", WHOLE)
    return arms


def j48(words: Words, lines: Sequence[Line]) -> list[Arm]:
    """The branches of the root. A subtree may be printed apart, where `[S1]` stands for it."""
    source = words.source
    rows = [(number, *_indented(line)) for number, line in lines]
    has_subtrees = any(_SUBTREE.fullmatch(line) for _, line in lines)
    root = Arm(())
    path, base = [root], 0
    awaited: dict[str, tuple[Arm, int]] = {}
    for (number, depth, text), following in zip(rows, [*rows[1:], None], strict=True):
        if heading := _SUBTREE.fullmatch(text):
            if heading[1] not in awaited:
                raise source.error(number, "no branch above leads to this subtree", WHOLE)
            arm, base = awaited.pop(heading[1])
            path = [arm]
            continue
        if depth >= len(path):
            raise source.error(number, "a part of the tree is missing before this line", WHOLE)
        if base + depth >= DEEPEST:
            message = f"the tree is more than {DEEPEST} levels deep"
            raise source.error(number, message, "prune it, or raise J48's `-M`")
        if following and following[1] > depth:
            arm = Arm([words.test(number, text)])
        elif has_subtrees and (reference := _REFERENCE.fullmatch(text)):
            arm = Arm([words.test(number, reference[1])])
            awaited[reference[2]] = arm, base + depth + 1
        else:
            arm = words.ending(number, text)
        path[depth].children.append(arm)
        path[depth + 1 :] = [arm]
    _require_whole(words, root, lines[0][0])
    return root.children


def _indented(line: str) -> tuple[int, str]:
    bars = _BARS.match(line)
    assert bars
    return bars[0].count("|"), line[bars.end() :]


def _require_whole(words: Words, node: Arm, line: int) -> None:
    """The branches of a node share out the values of one attribute."""
    if node.leaf or (not node.tests and [arm.tests for arm in node.children] == [()]):
        return
    tests = [test for arm in node.children for test in arm.tests]
    ops, values = [test.op for test in tests], {test.word for test in tests}
    two_way = ops in ([Op.LE, Op.GT], [Op.EQ, Op.NE]) and len(values) == 1
    by_value = set(ops) == {Op.EQ} and len(values) == len(tests) > 1
    if (
        len(tests) != len(node.children)
        or len({test.name for test in tests}) != 1
        or not (two_way or by_value)
    ):
        message = "the branches that start here do not make up one split"
        raise words.source.error(tests[0].line if tests else line, message, WHOLE)
    for arm in node.children:
        _require_whole(words, arm, arm.tests[0].line)
