"""The models that Weka's JRip, PART and J48 print, alone or amid the report of a run."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.draft import Outcome
from rulebridge.formats.reading.printed import (
    DEEPEST,
    NUMBER,
    Line,
    Printout,
    could_hold,
    domain_by_use,
    lines_of,
    number_of,
    rejoined,
    typed_value,
)
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.splits import as_count
from rulebridge.model import And, Compare, Condition, Domain, Model, Op

WHOLE = "import all that Weka printed for one model, unchanged"
_OPERATOR = re.compile(r" (<=|>=|!=|=|>)(?= )")
_ROWS = re.compile(rf"(.+) \(((?!-){NUMBER})(?:/((?!-){NUMBER}))?\)")
_LONGEST_TEST = 2000


class Test(NamedTuple):
    line: int
    name: str
    op: Op
    word: str

    def __str__(self) -> str:
        return f"{quote(self.name)} {self.op} {quote(self.word)}"


@dataclass(frozen=True)
class Leaf:
    line: int
    label: str
    #: The training rows that get here, and how many of them have another class.
    rows: float
    wrong: float


@dataclass
class Arm:
    """A rule, or a branch of a tree."""

    tests: Sequence[Test]
    leaf: Leaf | None = None
    children: list["Arm"] = field(default_factory=list)


@dataclass(frozen=True)
class Words:
    source: Source
    #: As far as the confusion matrix lists them.
    classes: Collection[str]

    def test(self, line: int, text: str) -> Test:
        readings = list(self._readings(line, text))
        known = [test for test in readings if self._is_in_data(test)]
        return self._only(line, text, known or readings, "a test such as `age <= 30`")

    def is_known(self, text: str) -> bool:
        return any(map(self._is_in_data, self._readings(0, text)))

    def counted(self, line: int, text: str) -> tuple[str, float, float]:
        """What stands before `(12.0/3.0)`, and those numbers."""
        match = _ROWS.fullmatch(text)
        rows, wrong = (number_of(match[2]), number_of(match[3] or "0")) if match else (None, None)
        if not match or rows is None or wrong is None or wrong > rows:
            message = "this line should end in a class and its rows, such as `yes (12.0/3.0)`"
            raise self.source.error(line, message, WHOLE)
        return match[1], rows, wrong

    def ending(self, line: int, text: str) -> Arm:
        """`age <= 30: yes (12.0/3.0)`, or the same without the test."""
        text, rows, wrong = self.counted(line, text)
        if text.startswith(": "):
            return Arm((), Leaf(line, text[2:], rows, wrong))
        readings = [
            (test, text[colon.end() :])
            for colon in re.finditer(": ", text[:_LONGEST_TEST])
            for test in self._readings(line, text[: colon.start()])
        ]
        readings = [own for own in readings if own[1] in self.classes] or readings
        readings = [own for own in readings if self._is_in_data(own[0])] or readings
        self._only(line, text, [test for test, _ in readings], "a test and a class")
        return Arm([readings[0][0]], Leaf(line, readings[0][1], rows, wrong))

    def _readings(self, line: int, text: str) -> Iterator[Test]:
        for match in _OPERATOR.finditer(text, 1, _LONGEST_TEST):
            op, word = Op(match[1]), text[match.end() + 1 :]
            if word and (op in (Op.EQ, Op.NE) or number_of(word) is not None):
                yield Test(line, text[: match.start()], op, word)

    def _is_in_data(self, test: Test) -> bool:
        column = self.source.columns.get(test.name)
        return column is not None and could_hold(column, test.word)

    def _only(self, line: int, text: str, readings: Sequence[Test], wanted: str) -> Test:
        if not readings:
            raise self.source.error(line, f"{quote(text)} is not {wanted}", WHOLE)
        if len(readings) > 1:
            message = f"this could be any of {listing(map(str, readings), 3)}"
            raise self.source.error(line, message, "give the data, which tells names and values")
        return readings[0]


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


_HEADINGS = {
    "JRIP rules:": "JRip",
    "PART decision list": "PART",
    "J48 pruned tree": "J48",
    "J48 unpruned tree": "J48",
}
_TOTAL = re.compile(r"Number of (?:Rules|Leaves)\s*:\s*([0-9]{1,9})")
#: Signs of a classifier that changes the rows before the printed model, or the answers after it.
_WRAPPER = re.compile(
    r"weka\.classifiers\.meta\.|-W weka\.|^\w+Classifier using|[Bb]ase classifiers?\b|^Header of"
)
_MATRIX = re.compile(r"([a-z\s]+)<-- classified as")
_MATRIX_ROW = re.compile(r"[0-9.\s]+\|\s+[a-z]+ = (.+)")


def read_weka(source: Source) -> Model:
    lines = lines_of(source.text)
    learner, body, total = _model_in(source, lines)
    words, target = Words(source, _classes(lines)), None
    if learner == "JRip":
        arms, target = jrip(words, body)
    else:
        arms = (j48 if learner == "J48" else part)(words, body)
    leaves = [arm.leaf for arm in _walk(arms) if arm.leaf]
    if total is None and (learner == "J48" or arms[-1].tests):
        message = f"the model is cut off here, before its `Number of {_noun(learner).title()}`"
        raise source.error(body[-1][0], message, WHOLE)
    if total is not None and total[1] != len(leaves):
        raise source.error(
            total[0],
            f"the number of {_noun(learner)} above is {len(leaves)}",
            f"{WHOLE}; if you have edited it, correct this number",
        )

    labels = list(dict.fromkeys(leaf.label for leaf in leaves))
    listed = list(words.classes) if set(labels) <= set(words.classes) else []
    printout = Printout(
        source, f"the model that Weka's {learner} printed", listed or labels, target
    )
    builder = _Builder(
        printout, [test for arm in _walk(arms) for test in arm.tests], leaves, listed
    )
    add_branches(printout.draft, list(map(builder.branch, arms)))
    if learner == "J48" and len(leaves) > 1:
        remark = "For a row that reaches no leaf: the commonest class"
        printout.draft.default(Outcome(printout.label[_commonest(leaves)], None, [remark]))
    if learner != "JRip" and len(leaves) > 1:
        printout.caveat(
            f"On a missing value {learner} blends several {_noun(learner)}, which rules cannot do. "
            "Here a test on it fails, so the class may differ."
        )
    return printout.finish(list(printout.label.values()))


def _noun(learner: str) -> str:
    return "leaves" if learner == "J48" else "rules"


def _model_in(
    source: Source, lines: Sequence[Line]
) -> tuple[str, Sequence[Line], tuple[int, int] | None]:
    """The learner, the model's own lines, and the line and figure of the count after them."""
    starts = [position for position, (_, line) in enumerate(lines) if line in _HEADINGS]
    if not starts:
        raise source.error(
            None,
            "there is no model of Weka's JRip, PART or J48 here",
            "it starts with the line `JRIP rules:`, `PART decision list` or `J48 pruned tree`",
        )
    if len(starts) > 1:
        raise source.error(lines[starts[1]][0], "a second model starts here", WHOLE)
    for number, line in lines[: starts[0]]:
        if _WRAPPER.search(line):
            raise source.error(
                number,
                "the model is inside another classifier, which may change its rows or its answers",
                "to import the inner model alone, delete the lines above its heading",
            )
    (number, heading), *rest = lines[starts[0] :]
    if rest and not rest[0][1].strip("-="):
        del rest[0]
    total = None
    for position, (number, line) in enumerate(rest):
        if match := _TOTAL.fullmatch(line):
            rest, total = rest[:position], (number, int(match[1]))
            break
    if not rest:
        raise source.error(number, "the model is cut off here", WHOLE)
    return _HEADINGS[heading], rest, total


def _classes(lines: Sequence[Line]) -> Sequence[str]:
    """Those of the first confusion matrix, if it is whole."""
    for position, (_, line) in enumerate(lines):
        if line.endswith("classified as") and (heading := _MATRIX.fullmatch(line)):
            size = len(heading[1].split())
            rows = (_MATRIX_ROW.fullmatch(row) for _, row in lines[position + 1 :][:size])
            classes = [row[1] for row in rows if row]
            return classes if len(classes) == size else ()
    return ()


def _walk(arms: Sequence[Arm]) -> Iterator[Arm]:
    pending = list(reversed(arms))
    while pending:
        yield (arm := pending.pop())
        pending += reversed(arm.children)


def _commonest(leaves: Sequence[Leaf]) -> str:
    """As if the wrong rows of each leaf were spread evenly over the other classes."""
    leads = dict.fromkeys((leaf.label for leaf in leaves), 0.0)
    for leaf in leaves:
        leads[leaf.label] += leaf.rows - leaf.wrong - leaf.wrong / max(len(leads) - 1, 1)
    return max(leads, key=leads.__getitem__)


class _Builder:
    def __init__(
        self,
        printout: Printout,
        tests: Sequence[Test],
        leaves: Sequence[Leaf],
        listed: Sequence[str],
    ) -> None:
        self._printout = printout
        words: dict[str, list[str]] = {}
        for test in tests:
            words.setdefault(test.name, []).append(test.word)
        columns = printout.source.columns
        self._domains = {
            name: columns[name].domain if name in columns else domain_by_use(own)
            for name, own in words.items()
        }
        in_data = printout.column.values if printout.column else ()
        classes = dict.fromkeys([*printout.label.values(), *in_data])
        #: Weka prints how many rows are of another class, which only with two classes says which.
        self._pair = list(classes) if len(classes) == 2 and (listed or in_data) else []
        self._has_counts = bool(self._pair) or not any(leaf.wrong for leaf in leaves)

    def branch(self, arm: Arm) -> Branch:
        condition = And(tuple(map(self._condition, arm.tests)))
        if arm.leaf:
            return Branch(condition, self._outcome(arm.leaf))
        return Branch(condition, list(map(self.branch, arm.children)), falls_through=True)

    def _condition(self, test: Test) -> Condition:
        domain, source = self._domains[test.name], self._printout.source
        if test.op not in (Op.EQ, Op.NE):
            if domain is not Domain.NUMBER:
                message = f"{quote(test.name)} is compared with a number, but is a {domain} column"
                raise source.error(test.line, message, "check the file and the data")
            self._printout.caveat(
                "Weka may round a threshold to six decimals, "
                "so a row that close to one may get another class."
            )
        elif domain is not Domain.TEXT and not source.columns:
            self._printout.caveat(
                f"By its values, {quote(test.name)} is taken as a {domain} column."
            )
        return Compare(
            test.name, test.op, typed_value(source, test.line, test.name, domain, test.word)
        )

    def _outcome(self, leaf: Leaf) -> Outcome:
        label = self._printout.label[leaf.label]
        if not self._has_counts:
            comment = f"In Weka: {leaf.rows} rows, {leaf.wrong} of other classes"
            return Outcome(label, leaf.line, [comment])
        rows = dict.fromkeys(self._pair, leaf.wrong) | {label: as_count(leaf.rows - leaf.wrong)}
        return Outcome(label, leaf.line, counts=tuple(pair for pair in rows.items() if pair[1]))
