"""The models that Weka's JRip, PART and J48 print, alone or amid the report of a run."""

import re
from collections.abc import Iterator, Sequence

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.draft import Outcome
from rulebridge.formats.reading.printed import Line, Printout, domain_by_use, lines_of, typed_value
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.splits import as_count
from rulebridge.formats.weka import layouts
from rulebridge.formats.weka.words import WHOLE, Arm, Leaf, Test, Words
from rulebridge.model import And, Compare, Condition, Domain, Model, Op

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
        arms, target = layouts.jrip(words, body)
    else:
        arms = (layouts.j48 if learner == "J48" else layouts.part)(words, body)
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
