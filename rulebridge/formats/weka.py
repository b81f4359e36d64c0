"""The models that Weka's JRip, PART and J48 print, alone or amid the report of a run.

Weka quotes nothing, so a line can have more than one reading. The data tells which is meant.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.printed import (
    NUMBER,
    Line,
    Printout,
    could_hold,
    number_of,
    numbered_lines,
    rejoined,
)
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.splits import as_count
from rulebridge.model import And, Compare, Condition, Domain, Model, Op

_WHOLE = "import all that Weka printed for one model, unchanged"
_DEEPEST_TREE = 200
_LONGEST_TEST = 2000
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
_OPERATOR = re.compile(r" (<=|>=|!=|=|>)(?= )")
_ROWS = re.compile(rf"(.+) \(((?!-){NUMBER})(?:/((?!-){NUMBER}))?\)")
_JRIP_RULE = re.compile(r"(?:\((.+?)\) +)?=> (.+)")
_BARS = re.compile(r"^(?:\|\s+)*")
_SUBTREE = re.compile(r"Sub[Tt]ree \[(S[0-9]+)\]:?")
_SUBTREE_LINK = re.compile(r"(.+?) ?:? ?\[(S[0-9]+)\]")


class _Test(NamedTuple):
    line: int
    name: str
    op: Op
    word: str

    def __str__(self) -> str:
        return f"{quote(self.name)} {self.op} {quote(self.word)}"


@dataclass(frozen=True)
class _Leaf:
    line: int
    label: str
    #: The training rows that get here, and how many of them have another class.
    rows: float
    wrong: float


@dataclass
class _Node:
    """A rule, or a branch of a tree."""

    tests: Sequence[_Test]
    leaf: _Leaf | None = None
    children: list["_Node"] = field(default_factory=list)


def read_weka(source: Source) -> Model:
    parser = _Parser(source)
    learner, nodes = parser.learner, parser.parse()
    leaves = [node.leaf for node in _walk(nodes) if node.leaf]
    labels = list(dict.fromkeys(leaf.label for leaf in leaves))
    classes = parser.classes if set(labels) <= set(parser.classes) else []
    title = f"the model that Weka's {learner} printed"
    printout = Printout(source, title, classes or labels, parser.target)
    printout.infer_domains((test.name, test.word) for node in _walk(nodes) for test in node.tests)
    builder = _Builder(printout, leaves, lists_classes=bool(classes))
    add_branches(printout.draft, list(map(builder.branch, nodes)))
    if learner == "J48" and len(leaves) > 1:
        remark = "For a row that reaches no leaf: the commonest class"
        printout.draft.default(Outcome(printout.label[_commonest(leaves)], None, [remark]))
    if learner != "JRip" and len(leaves) > 1:
        printout.caveat(
            f"On a missing value {learner} blends several {parser.noun}, which rules cannot do. "
            "Here a test on it fails, so the class may differ."
        )
    return printout.finish(list(printout.label.values()))


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        lines = numbered_lines(source.text)
        #: The model's heading, and all that follows it.
        self._lines = lines[self._find_heading(lines) :]
        self.learner = _HEADINGS[self._lines[0][1]]
        self.noun = "leaves" if self.learner == "J48" else "rules"
        self.classes = _classes_of_matrix(lines)
        #: Only JRip prints its name.
        self.target: str | None = None

    def _error(self, line: int, message: str) -> RulebridgeError:
        return self._source.error(line, message, _WHOLE)

    def _find_heading(self, lines: Sequence[Line]) -> int:
        starts = [position for position, (_, line) in enumerate(lines) if line in _HEADINGS]
        if not starts:
            raise self._source.error(
                None,
                "there is no model of Weka's JRip, PART or J48 here",
                "it starts with the line `JRIP rules:`, `PART decision list` or `J48 pruned tree`",
            )
        if len(starts) > 1:
            raise self._error(lines[starts[1]][0], "a second model starts here")
        for number, line in lines[: starts[0]]:
            if _WRAPPER.search(line):
                raise self._source.error(
                    number,
                    "the model is inside another classifier, which may change its rows or its "
                    "answers",
                    "to import the inner model alone, delete the lines above its heading",
                )
        return starts[0]

    def parse(self) -> list[_Node]:
        """The rules, or the branches of the root. The count that Weka prints last must fit."""
        last_line, body, total = self._lines[0][0], [], None
        for position, (number, line) in enumerate(self._lines[1:]):
            if position == 0 and not line.strip("-="):
                continue  # it underlines the heading
            last_line, total = number, _TOTAL.fullmatch(line)
            if total:
                break
            body.append((number, line))
        if not body:
            raise self._error(last_line, "the model is cut off here")
        nodes = {"JRip": self._jrip, "PART": self._part, "J48": self._j48}[self.learner](body)
        if total is None and (self.learner == "J48" or nodes[-1].tests):
            message = f"the model is cut off here, before its `Number of {self.noun.title()}`"
            raise self._error(last_line, message)
        leaves = sum(node.leaf is not None for node in _walk(nodes))
        if total and int(total[1]) != leaves:
            message = f"the number of {self.noun} above is {leaves}"
            help = f"{_WHOLE}; if you have edited it, correct this number"
            raise self._source.error(last_line, message, help)
        return nodes

    def _jrip(self, lines: Sequence[Line]) -> list[_Node]:
        columns, rules = self._source.columns, []
        for number, line in lines:
            match = _JRIP_RULE.fullmatch(line)
            if not match:
                raise self._error(number, "this is not a rule of JRip")
            verdict, rows, wrong = self._split_counts(number, match[2])
            named = (name for name in columns if verdict.startswith(f"{name}="))
            self.target = self.target or max(named, key=len, default=verdict.partition("=")[0])
            label = verdict.removeprefix(f"{self.target}=")
            if label in ("", verdict):
                raise self._error(number, f"this rule gives no class of {quote(self.target)}")
            pieces = match[1].split(") and (") if match[1] else []
            texts = rejoined(pieces, ") and (", self._is_known) if columns else pieces
            tests = [self._test(number, text) for text in texts]
            rules.append(_Node(tests, _Leaf(number, label, rows, wrong)))
        return rules

    def _part(self, lines: Sequence[Line]) -> list[_Node]:
        rules, tests = [], []
        for number, line in lines:
            if line.endswith(" AND"):
                tests.append(self._test(number, line.removesuffix(" AND")))
                continue
            last = self._test_and_leaf(number, line)
            if tests and not last.tests:
                raise self._error(number, "the rule before this line has no class")
            rules.append(_Node([*tests, *last.tests], last.leaf))
            tests = []
        if tests:
            raise self._error(tests[-1].line, "this rule has no class")
        return rules

    def _j48(self, lines: Sequence[Line]) -> list[_Node]:
        """A subtree may be printed apart, where `[S1]` stands for it."""
        depths = [_BARS.findall(line)[0].count("|") for _, line in lines]
        has_subtrees = any(_SUBTREE.fullmatch(line) for _, line in lines)
        root = _Node(())
        # The nodes that lead to this line, and the depth in the whole tree of the first of them.
        path, base = [root], 0
        awaited: dict[str, tuple[_Node, int]] = {}
        for position, (number, line) in enumerate(lines):
            text, depth = _BARS.sub("", line), depths[position]
            if heading := _SUBTREE.fullmatch(text):
                if heading[1] not in awaited:
                    raise self._error(number, "no branch above leads to this subtree")
                node, base = awaited.pop(heading[1])
                path = [node]
                continue
            if depth >= len(path):
                raise self._error(number, "a part of the tree is missing before this line")
            if base + depth >= _DEEPEST_TREE:
                message = f"the tree is more than {_DEEPEST_TREE} levels deep"
                raise self._source.error(number, message, "prune it, or raise J48's `-M`")
            if position + 1 < len(lines) and depths[position + 1] > depth:
                node = _Node([self._test(number, text)])
            elif has_subtrees and (link := _SUBTREE_LINK.fullmatch(text)):
                node = _Node([self._test(number, link[1])])
                awaited[link[2]] = node, base + depth + 1
            else:
                node = self._test_and_leaf(number, text)
            path[depth].children.append(node)
            path[depth + 1 :] = [node]
        is_one_leaf = len(root.children) == 1 and not root.children[0].tests
        if not is_one_leaf:
            self._check_split(root, lines[0][0])
        return root.children

    def _check_split(self, node: _Node, line: int) -> None:
        """The branches of a node share out the values of one attribute."""
        tests = [test for child in node.children for test in child.tests]
        ops, values = [test.op for test in tests], {test.word for test in tests}
        is_two_way = ops in ([Op.LE, Op.GT], [Op.EQ, Op.NE]) and len(values) == 1
        is_by_value = set(ops) == {Op.EQ} and len(values) == len(tests) > 1
        names = {test.name for test in tests}
        if len(tests) != len(node.children) or len(names) != 1 or not (is_two_way or is_by_value):
            message = "the branches that start here do not make up one split"
            raise self._error(tests[0].line if tests else line, message)
        for child in node.children:
            if not child.leaf:
                self._check_split(child, child.tests[0].line)

    def _test(self, line: int, text: str) -> _Test:
        readings = list(self._readings(line, text))
        readings = [test for test in readings if self._is_in_data(test)] or readings
        self._require_one(line, text, readings, "a test such as `age <= 30`")
        return readings[0]

    def _test_and_leaf(self, line: int, text: str) -> _Node:
        """`age <= 30: yes (12.0/3.0)`, or the same without the test."""
        text, rows, wrong = self._split_counts(line, text)
        if text.startswith(": "):
            return _Node((), _Leaf(line, text[2:], rows, wrong))
        labels = {
            test: text[colon.end() :]
            for colon in re.finditer(": ", text[:_LONGEST_TEST])
            for test in self._readings(line, text[: colon.start()])
        }
        readings = [test for test in labels if labels[test] in self.classes] or list(labels)
        readings = [test for test in readings if self._is_in_data(test)] or readings
        self._require_one(line, text, readings, "a test and a class")
        return _Node(readings, _Leaf(line, labels[readings[0]], rows, wrong))

    def _split_counts(self, line: int, text: str) -> tuple[str, float, float]:
        """What stands before `(12.0/3.0)`, and those numbers."""
        if match := _ROWS.fullmatch(text):
            rows, wrong = number_of(match[2]), number_of(match[3] or "0")
            if rows is not None and wrong is not None and wrong <= rows:
                return match[1], rows, wrong
        message = "this line should end in a class and its rows, such as `yes (12.0/3.0)`"
        raise self._error(line, message)

    def _readings(self, line: int, text: str) -> Iterator[_Test]:
        for match in _OPERATOR.finditer(text, 1, _LONGEST_TEST):
            op, word = Op(match[1]), text[match.end() + 1 :]
            if word and (op in (Op.EQ, Op.NE) or number_of(word) is not None):
                yield _Test(line, text[: match.start()], op, word)

    def _is_known(self, text: str) -> bool:
        return any(map(self._is_in_data, self._readings(0, text)))

    def _is_in_data(self, test: _Test) -> bool:
        column = self._source.columns.get(test.name)
        return column is not None and could_hold(column, test.word)

    def _require_one(self, line: int, text: str, readings: Sequence[_Test], wanted: str) -> None:
        if not readings:
            raise self._error(line, f"{quote(text)} is not {wanted}")
        if len(readings) > 1:
            message = f"this could be any of {listing(map(str, readings), 3)}"
            raise self._source.error(line, message, "give the data, which tells names and values")


def _classes_of_matrix(lines: Sequence[Line]) -> list[str]:
    """The classes of the first confusion matrix, if it is whole."""
    for position, (_, line) in enumerate(lines):
        if line.endswith("classified as") and (heading := _MATRIX.fullmatch(line)):
            size = len(heading[1].split())
            rows = (_MATRIX_ROW.fullmatch(row) for _, row in lines[position + 1 :][:size])
            classes = [row[1] for row in rows if row]
            return classes if len(classes) == size else []
    return []


def _walk(nodes: Sequence[_Node]) -> Iterator[_Node]:
    for node in nodes:
        yield node
        yield from _walk(node.children)


def _commonest(leaves: Sequence[_Leaf]) -> str:
    """The class with most rows, if each leaf's wrong rows are spread over the other classes."""
    leads = dict.fromkeys((leaf.label for leaf in leaves), 0.0)
    for leaf in leaves:
        leads[leaf.label] += leaf.rows - leaf.wrong - leaf.wrong / max(len(leads) - 1, 1)
    return max(leads, key=leads.__getitem__)


class _Builder:
    """Gives the printed tests and leaves their types."""

    def __init__(self, printout: Printout, leaves: Sequence[_Leaf], *, lists_classes: bool) -> None:
        self._printout = printout
        in_data = printout.column.values if printout.column else ()
        classes = dict.fromkeys([*printout.label.values(), *in_data])
        #: Weka prints how many rows are of another class, which only with two classes says which.
        self._pair = list(classes) if len(classes) == 2 and (lists_classes or in_data) else []
        self._has_counts = bool(self._pair) or not any(leaf.wrong for leaf in leaves)

    def branch(self, node: _Node) -> Branch:
        condition = And(tuple(map(self._condition, node.tests)))
        if node.leaf:
            return Branch(condition, self._outcome(node.leaf))
        return Branch(condition, list(map(self.branch, node.children)), falls_through=True)

    def _condition(self, test: _Test) -> Condition:
        printout, domain = self._printout, self._printout.domains[test.name]
        if test.op not in (Op.EQ, Op.NE):
            if domain is not Domain.NUMBER:
                message = f"{quote(test.name)} is compared with a number, but is a {domain} column"
                raise printout.source.error(test.line, message, "check the file and the data")
            printout.caveat(
                "Weka may round a threshold to six decimals, "
                "so a row that close to one may get another class."
            )
        elif domain is not Domain.TEXT and not printout.source.columns:
            printout.caveat(f"By its values, {quote(test.name)} is taken as a {domain} column.")
        return Compare(test.name, test.op, printout.value(test.line, test.name, test.word))

    def _outcome(self, leaf: _Leaf) -> Outcome:
        label = self._printout.label[leaf.label]
        if not self._has_counts:
            comment = f"In Weka: {leaf.rows} rows, {leaf.wrong} of other classes"
            return Outcome(label, leaf.line, [comment])
        rows = dict.fromkeys(self._pair, leaf.wrong) | {label: as_count(leaf.rows - leaf.wrong)}
        return Outcome(label, leaf.line, counts=tuple(pair for pair in rows.items() if pair[1]))
