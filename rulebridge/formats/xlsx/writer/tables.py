"""The sheets that have a column for each name: those of the decisions, and the test cases."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from rulebridge.formats.xlsx import EXACT, EXEMPLAR, START, Heading, SheetName
from rulebridge.formats.xlsx.cells import (
    ValueReader,
    fold,
    quoted,
    spell_alone,
    spell_comments,
    spell_counts,
    spell_heading,
    spell_listed,
    spell_rule_text,
    spell_target,
)
from rulebridge.formats.xlsx.writer.conditions import ConditionWriter
from rulebridge.formats.xlsx.writer.workbook import (
    ANSWER,
    ASIDE,
    INPUT,
    OUTPUT,
    WORKED_OUT,
    SheetColumn,
    TextSheet,
)
from rulebridge.language.spelling import spell_reference
from rulebridge.model import (
    ALL,
    CLOSEST,
    FIRST,
    NO_NUMBER,
    SUM,
    VOTE,
    Attribute,
    Condition,
    Decision,
    Default,
    Expectation,
    Inline,
    Kind,
    Like,
    Model,
    Rule,
    Value,
)
from rulebridge.model.chain import needs_of
from rulebridge.model.decision import Result
from rulebridge.model.formulas import Reference

#: With more names than this, those that no row uses yet stand right of all other columns.
_FEW = 12
#: The most such columns in a workbook. Each sheet has an equal share.
_MOST_SPARE = 20_000
_COMMENT = SheetColumn(Heading.COMMENT, ASIDE, (24, 40))
_CAPTIONS = {
    FIRST: "the first row that fits decides",
    VOTE: "each row that fits votes for its class",
    CLOSEST: "the closest row decides",
    SUM: "each row that fits adds its number",
    ALL: "each row that fits adds to the list",
}

_Row = dict[str, str]


class Tables:
    def __init__(self, model: Model, class_lists: Mapping[str, str]) -> None:
        """`class_lists` has the cells that list a decision's classes, for its drop-down list."""
        self._model, self._class_lists = model, class_lists
        steps = [*model.steps, model.main]
        self._results = {given.name: given for step in steps for given in step.gives}
        self._giver = {given.name: step.name for step in steps for given in step.gives}
        self._folded_names = set(map(fold, (*model.attribute, *self._results)))
        self._most_spare = _MOST_SPARE // (len(model.decisions) + 1)
        self._users: dict[str, list[str]] = defaultdict(list)
        for user, needed in needs_of(steps).items():
            for name in needed:
                self._users[name].append(user)

    def rules(self, decision: Decision, title: str) -> TextSheet:
        policy, scope = decision.policy, self._scope(decision)
        answer = f"{Heading.CLASS} {spell_target(decision.name, policy)}"
        outputs = {
            own.name: f"{Heading.OUTPUT} {spell_alone(own.name)}" for own in decision.outputs
        }
        writer = ConditionWriter(scope, self._model.attribute, self._folded_names)
        conditions = [writer.row(rule.condition) for rule in decision.rules]

        rows = [
            {_heading(name): text for name, text in cells.items()} | {Heading.REST: rest}
            for cells, rest in conditions
        ]
        if decision.default:
            rows.append({})
        for row, name, outcome in zip(rows, decision.names, decision.outcomes, strict=True):
            row |= _marks(name, outcome)
            row[answer] = self._answer(decision.name, outcome.label)
            row |= {outputs[name]: self._answer(name, value) for name, value in outcome.outputs}
        if decision.start:
            start = self._answer(decision.name, decision.start.value)
            rows.insert(0, {Heading.NAME: START, answer: start})

        tested, spare = self._arranged(
            [list(cells) for cells, _ in conditions], self._usable(decision)
        )
        columns = [
            SheetColumn(Heading.NAME, ASIDE),
            SheetColumn(Heading.LOCKED, ASIDE, (10, 10), choices='"yes"'),
            *(self._condition_column(name, decision) for name in tested),
            SheetColumn(Heading.REST, widths=(12, 40)),
            SheetColumn(answer, ANSWER, choices=self._class_lists.get(decision.name)),
            *(SheetColumn(heading, OUTPUT, (9, 36)) for heading in outputs.values()),
        ]
        if policy.is_weighted:
            columns.append(SheetColumn(Heading.WEIGHT, ANSWER))
        if policy.is_graded:
            columns.append(SheetColumn(Heading.THRESHOLD, ANSWER))
        columns.append(_COMMENT)
        if self._model.is_classifier or any(outcome.counts for outcome in decision.outcomes):
            columns.append(SheetColumn(Heading.COUNTS, ASIDE, (10, 34)))
        columns += (self._condition_column(name, decision) for name in spare)
        return TextSheet(title, columns, rows, frozen=1, caption=f"{title}: {_CAPTIONS[policy]}")

    def _scope(self, decision: Decision) -> dict[str, Attribute]:
        """Inside a decision, its own name means a column."""
        results = {name: own for name, own in self._results.items() if name != decision.name}
        inlines = (name.as_let.gives[0] for name in decision.uses if isinstance(name, Inline))
        return {**self._model.attribute, **results, **{own.name: own for own in inlines}}

    def _usable(self, decision: Decision) -> list[str]:
        """The names that a new rule could test without making a cycle."""
        dependent, waiting = {decision.name}, [decision.name]
        while waiting:
            users = set(self._users[waiting.pop()]) - dependent
            dependent |= users
            waiting += users
        barred = {name for name, step in self._giver.items() if step in dependent}
        if decision.name in self._model.attribute:
            barred.remove(decision.name)
        return [name for name in {**self._model.attribute, **self._results} if name not in barred]

    def _arranged(
        self, rows: Sequence[Sequence[str]], usable: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """The names whose columns stand left of the answer, and those at the far right."""
        used = _in_written_order(rows)
        in_use = set(used)
        spare = [name for name in usable if name not in in_use]
        is_few = len(used) + len(spare) <= _FEW
        if self._model.is_classifier:
            left = [name for name in usable if is_few or name in in_use]
        else:
            left = used + spare if is_few else used
        return left, [] if is_few else spare[: self._most_spare]

    def _condition_column(self, name: str, decision: Decision) -> SheetColumn:
        is_result = name in self._results and name != decision.name
        style = WORKED_OUT if is_result or isinstance(name, Inline) else INPUT
        return SheetColumn(_heading(name), style)

    def _answer(self, name: str, value: Value) -> str:
        """What a rule gives for a target or an output."""
        given = self._results[name]
        if isinstance(value, Inline):
            if value == NO_NUMBER:
                return str(value)
            if isinstance(value.definition, Reference):
                copied = value.definition.attribute
                is_clear = given.kind in (Kind.NUMBER, Kind.DATE) and copied == spell_listed(copied)
                return spell_rule_text(spell_reference(copied, quoted=not is_clear))
            return spell_rule_text(value)
        is_free_text = isinstance(value, str) and not given.values
        if is_free_text and ValueReader(name, names=self._folded_names).could_be_name(str(value)):
            return quoted(str(value))
        return spell_alone(value)

    def cases(self) -> TextSheet:
        model = self._model
        cases = [(own, case) for own in model.decisions for case in own.expectations]
        given = [[name for name, _ in case.row] for _, case in cases]
        if len(model.attribute) > _FEW:
            given += ([name] for name in model.inputs)
        inputs, spare = self._arranged(given, list(model.attribute))
        named = _in_written_order([[name for name, _ in case.results] for _, case in cases])
        owners = (decision.name for decision, _ in cases)
        results = dict.fromkeys(named if model.name in named else [model.name, *named])
        results |= dict.fromkeys([*owners, *islice(self._results, self._most_spare)])

        columns = [SheetColumn(spell_heading(name)) for name in inputs]
        for name in results:
            style = ANSWER if name == model.name else OUTPUT
            columns.append(
                SheetColumn(_expecting(name), style, choices=self._class_lists.get(name))
            )
        if any(decision is not model.main for decision, _ in cases):
            columns.append(SheetColumn(Heading.DECISION, ASIDE))
        columns += [_COMMENT, *(SheetColumn(spell_heading(name)) for name in spare)]
        return TextSheet(SheetName.CASES, columns, [self._case(*own) for own in cases])

    def _case(self, decision: Decision, case: Expectation) -> _Row:
        row = {_expecting(name): self._result(name, result) for name, result in case.results}
        if case.label is not None:
            row[_expecting(decision.name)] = self._result(decision.name, case.label)
        row[Heading.DECISION] = spell_alone(decision.name)
        row[Heading.COMMENT] = spell_comments(case.comments)
        for name, value in case.row:
            listed = self._model.attribute[name].values
            # Quotes tell the reader that a value which is not listed is no typing error.
            is_new = listed and isinstance(value, str) and value not in listed
            row[spell_heading(name)] = quoted(str(value)) if is_new else spell_alone(value)
        return row

    def _result(self, name: str, result: Result) -> str:
        if isinstance(result, tuple):
            return f"[{', '.join(self._result(name, item) for item in result)}]"
        if result is None:
            return "missing"
        return spell_listed(result) if self._results[name].is_list else spell_alone(result)


def _heading(name: str) -> str:
    return spell_rule_text(str(name)) if isinstance(name, Inline) else spell_heading(name)


def _expecting(name: str) -> str:
    return f"{Heading.EXPECTED} {spell_alone(name)}"


def _in_written_order(rows: Iterable[Sequence[str]]) -> list[str]:
    """An order of columns that keeps each row's own order, as far as the rows agree."""
    placed: list[str] = []
    known: set[str] = set()
    for row in rows:
        for position, name in enumerate(row):
            if name not in known:
                later = [placed.index(other) for other in row[position:] if other in known]
                placed.insert(min(later, default=len(placed)), name)
                known.add(name)
    return placed


def _marks(name: str, outcome: Rule | Default) -> _Row:
    """All of a row but its conditions and its answers."""
    row: _Row = {
        Heading.NAME: name,
        Heading.COMMENT: spell_comments(outcome.comments),
        Heading.COUNTS: spell_counts(outcome.counts),
    }
    if isinstance(outcome, Rule):
        row[Heading.NAME] = spell_alone(name)
        row[Heading.LOCKED] = "yes" if outcome.locked else ""
        row[Heading.WEIGHT] = str(outcome.weight)
        row[Heading.THRESHOLD] = _threshold(outcome.condition)
    return row


def _threshold(condition: Condition | Like) -> str:
    if not isinstance(condition, Like):
        return EXACT
    return EXEMPLAR if condition.exemplar else str(condition.threshold)
