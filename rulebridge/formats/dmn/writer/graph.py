"""A rule base as a decision requirements graph: its input data, and a decision for each step."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rulebridge.formats import tags
from rulebridge.formats.dmn.vocabulary import EXPLANATIONS
from rulebridge.formats.dmn.writer.feel import Feel
from rulebridge.formats.dmn.writer.names import key_of
from rulebridge.formats.dmn.writer.types import Types
from rulebridge.formats.writing.grid import GridRow, grid_columns, grid_row
from rulebridge.formats.writing.writer import tags_beside_classes
from rulebridge.model import (
    ALL,
    NO_NUMBER,
    SUM,
    VOTE,
    Comments,
    Inline,
    Let,
    Model,
    Normal,
    Or,
    Value,
    all_of,
    tests_in,
)
from rulebridge.model.derived import written_names

#: How many formulas may have a column in one table. Tests on the others stand under `and also`.
_MOST_FORMULAS = 12


@dataclass(frozen=True)
class Column:
    label: str
    type: str
    #: An input's expression, or an output's name, which may be empty.
    code: str
    #: What the id of an input ends with, if it is no attribute's.
    role: str = ""


@dataclass(frozen=True)
class Row:
    id: str
    cells: list[str]
    results: list[str]
    #: That of the rule, if the row stands for one.
    name: str = ""
    comments: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    inputs: list[Column]
    outputs: list[Column]
    rows: list[Row]
    #: The ids of the nodes that it reads.
    needs: list[str]
    policy: str = "FIRST"
    aggregation: str = ""
    description: Sequence[str] = ()


@dataclass(frozen=True)
class Expression:
    code: str
    needs: list[str]
    description: Sequence[str] = ()


@dataclass(frozen=True)
class Node:
    """Input data or, with `logic`, a decision. One that only helps another has no label."""

    id: str
    name: str
    type: str
    logic: Table | Expression | None = None
    label: str = ""
    description: Sequence[str] = ()

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys(self.logic.needs)) if self.logic else []


class Graph:
    def __init__(self, model: Model, key: str) -> None:
        """`key` starts each decision's id."""
        self.write = write = Feel(model)
        self._model, self._key, self._chain = model, key, model.chain
        self._word = write.names.word
        self.types = Types(write, _declarations(model))
        self._rank = {name: number for number, name in enumerate(model.inputs, start=1)}
        #: The id of the node that gives each column and each result.
        self._id = {name: f"input{number}" for name, number in self._rank.items()}
        for name in self._chain.results:
            giver = self._chain.giver[name]
            role = "decision" if giver is self._chain.main else f"{key_of(giver.name)}-step"
            self._id[name] = f"{key}-{role}"
        self.inputs = [self._input(name) for name in model.inputs]
        #: In the order of the file, each after its helpers. So the main decision is last.
        self.decisions: list[Node] = []
        for written in (*model.steps, model.main):
            step = self._chain.giver[self._chain.key(written.name)]
            description = [] if model.is_classifier else tags.of_step(written, model)
            node = self._let(step) if isinstance(step, Let) else self._decision(step)
            self.decisions.append(replace(node, label=str(step.name), description=description))

    def _input(self, name: str) -> Node:
        attribute, id = self._model.attribute[name], self._id[name]
        type = self.types.of_attribute(attribute, self._model.inputs[name], f"{id}_type")
        return Node(id, self._word[name], type, None, name, list(attribute.comments))

    def _let(self, let: Let) -> Node:
        logic = Expression(self.write.definition(let), self._needs(let.uses))
        type = self.types.in_table(self._chain.attribute[let.name].domain)
        return Node(self._id[let.name], self._word[let.name], type, logic)

    def _decision(self, decision: Model) -> Node:
        id, policy = self._id[decision.name], decision.policy_in_effect
        type = self.types.of_decision(decision, id)
        logic: Table | Expression
        if policy is VOTE:
            logic = self._vote(decision)
        elif policy is SUM and decision.default is None:
            logic = self._sum(decision)
        elif policy is SUM and decision.default_label == NO_NUMBER and decision.start is None:
            logic = replace(self._rules(decision), policy="COLLECT", aggregation="SUM")
        elif policy is ALL and decision.default is None:
            logic = replace(self._rules(decision), policy="RULE ORDER")
        elif policy.is_collecting:
            logic = self._with_default(decision, type)
        else:
            logic = self._table(decision, range(len(decision.outcomes)))
        if decision.probability is not None:
            self._probability(decision, decision.probability.label, decision.probability.argument)
        return Node(id, self._word[decision.name], type, logic)

    def _sum(self, decision: Model) -> Table:
        table, start = self._rules(decision), decision.start_value
        id, blanks = self._row_id(decision, "start"), ["-"] * len(table.inputs)
        first = Row(id, blanks, [self.write.result(start)], comments=[EXPLANATIONS["base"]])
        rows, needs = [first, *table.rows], [*table.needs, *self._needs(_formulas([start]))]
        return replace(table, rows=rows, needs=needs, policy="COLLECT", aggregation="SUM")

    def _with_default(self, decision: Model, type: str) -> Expression:
        """A table that lists what the rules give, and an expression for where none fires.

        Camunda 7 ignores a default output entry. A sum alone could not tell whether a rule fired.
        """
        write, last = self.write, len(decision.rules)
        id, hits = self._helper_id(decision, "hits"), write.names.new(f"{decision.name} hits")
        values = _given(decision, last)
        results = list(map(write.result, values))
        if decision.policy is SUM:
            type = self.types.list_of("number", decision.name, f"{id}_list")
            start = write.result(decision.start_value)
            terms = f"concatenate([{start}], {hits})" if decision.start else hits
            otherwise, answer = results[0], f"sum({terms})"
        else:
            names = (self._word[own.name] for own in decision.gives)
            members = ", ".join(map(": ".join, zip(names, results, strict=True)))
            otherwise = f"[{{{members}}}]" if decision.outputs else f"[{results[0]}]"
            answer = hits
        table = replace(self._rules(decision), policy="RULE ORDER")
        if not decision.outputs:
            table = replace(table, outputs=[replace(table.outputs[0], code=hits)])
        needs = [self._helper(id, hits, type, table)]
        needs += self._needs(_formulas([decision.start_value, *values]))
        code = f"if {hits} = null then {otherwise} else {answer}"
        return Expression(code, needs, tags.remarks(decision, last, named=True))

    def _vote(self, decision: Model) -> Table:
        """A total for each class that rules vote for, and a table that finds the highest."""
        write = self.write
        voters: dict[Value, list[int]] = {label: [] for label in decision.target.classes}
        for position, rule in enumerate(decision.rules):
            voters[rule.label].append(position)
        totals, needs, rows = [], [], []
        for number, label in enumerate(filter(voters.get, voters), start=1):
            totals.append(total := write.names.new(f"votes for {label}"))
            id = self._helper_id(decision, f"total{number}")
            table = self._total(decision, voters[label], id, total)
            needs.append(self._helper(id, total, "number", table))
            tie = [EXPLANATIONS["tie"]] if number == 1 else []
            row = self._row_id(decision, f"winner{number}")
            rows.append(Row(row, [total], [write.literal(label)], "", tie))
        nothing = Row(
            self._row_id(decision, "no_votes"), ["0"], ["null"], "", [EXPLANATIONS["none"]]
        )
        if decision.default and not decision.outputs:
            default = self._row(decision, len(decision.rules), ["0"])
            nothing = replace(default, id=nothing.id)
        highest = Column("highest total", "number", f"max([{', '.join(totals)}])", "highest")
        table = Table([highest], self._outputs(decision)[:1], [nothing, *rows], needs)
        if decision.outputs:
            return self._credited(decision, table)
        return replace(table, description=self._footer(decision))

    def _total(self, decision: Model, positions: list[int], id: str, name: str) -> Table:
        table = self._table(decision, positions, gives=False)
        rows = [
            replace(row, results=[str(decision.rules[position].weight)])
            for row, position in zip(table.rows, positions, strict=True)
        ]
        blanks = ["-"] * len(table.inputs)
        rows.append(Row(f"{id}_start", blanks, ["0"], comments=[EXPLANATIONS["start"]]))
        return Table(
            table.inputs, [Column("weight", "number", name)], rows, table.needs, "COLLECT", "SUM"
        )

    def _credited(self, decision: Model, winner: Table) -> Table:
        """The outputs of a vote come from the winner's heaviest rule that fires."""
        name, (own,) = self.write.names.new(f"{decision.name} winner"), winner.outputs
        id = self._helper_id(decision, "winner")
        self._helper(id, name, own.type, replace(winner, outputs=[replace(own, code=name)]))
        heaviest_first = sorted(range(len(decision.rules)), key=lambda n: -decision.rules[n].weight)
        default = range(len(decision.rules), len(decision.outcomes))
        table = self._table(decision, [*heaviest_first, *default])
        rows = [
            replace(row, id=f"{row.id}_outputs", cells=[row.results[0], *row.cells], comments=())
            for row in table.rows[: len(decision.rules)]
        ]
        rows += [replace(row, cells=["-", *row.cells]) for row in table.rows[len(rows) :]]
        inputs = [Column("winner", own.type, name), *table.inputs]
        return replace(table, inputs=inputs, rows=rows, needs=[id, *table.needs])

    def _probability(self, decision: Model, label: Value, log_odds: Inline) -> None:
        write, id = self.write, self._helper_id(decision, "probability")
        name = write.names.new(f"probability of {label}")
        logic = Expression(write.logistic(decision), self._needs([decision.name, log_odds]))
        self.decisions.append(Node(id, name, "number", logic, write.event(decision.name, label)))

    def _helper(self, id: str, name: str, type: str, table: Table) -> str:
        self.decisions.append(Node(id, name, type, table))
        return id

    def _rules(self, decision: Model) -> Table:
        return self._table(decision, range(len(decision.rules)))

    def _table(self, decision: Model, positions: Iterable[int], *, gives: bool = True) -> Table:
        """The outcomes at these positions. Unless it `gives` their results, it needs less."""
        write, grid = self.write, _grid(decision, positions)
        columns = self._in_order(grid_columns(decision, grid.values()))
        domains = {**decision.tested, **self._model.inputs}
        inputs = [
            Column(str(name), self.types.in_table(domains[name]), write.expression(name))
            for name in columns
        ]
        remainders = [row.remainder for row in grid.values() if row.remainder]
        # A table needs a column, so one without any gets this one too.
        if has_remainders := bool(remainders) or not columns:
            inputs.append(Column("and also", "boolean", "true", "also"))
        rows = []
        for position, row in grid.items():
            cells = [write.cell(row.cells.get(name)) for name in columns]
            if has_remainders:
                cells.append(write.condition(row.remainder) if row.remainder else "-")
            rows.append(self._row(decision, position, cells))
        used = [*columns, *(test.attribute for own in remainders for test in tests_in(own))]
        if gives:
            used += _formulas(value for position in grid for value in _given(decision, position))
        outputs, footer = self._outputs(decision), self._footer(decision)
        return Table(inputs, outputs, rows, self._needs(used), description=footer)

    def _row(self, decision: Model, position: int, cells: list[str]) -> Row:
        id = self._row_id(decision, f"rule{position + 1}")
        results = list(map(self.write.result, _given(decision, position)))
        comments = tags.remarks(decision, position, named=True)
        return Row(id, cells, results, decision.names[position], comments)

    def _outputs(self, decision: Model) -> list[Column]:
        """Camunda 7 passes a result on by the name of its output. A classifier's never had one."""
        return [
            Column(
                str(own.name),
                self.types.in_table(own.domain),
                "" if self._model.is_classifier else self._word[own.name],
            )
            for own in decision.gives
        ]

    def _footer(self, decision: Model) -> Sequence[str]:
        return self._model.footer if decision is self._chain.main else ()

    def _helper_id(self, decision: Model, role: str) -> str:
        return (
            f"{self._key}-{role}" if decision is self._chain.main else self._row_id(decision, role)
        )

    def _row_id(self, decision: Model, role: str) -> str:
        """An engine reports rows within their decision, so the main one's need no prefix."""
        if decision is self._chain.main:
            return role
        return f"{self._key}-{key_of(decision.name)}-{role}"

    def _needs(self, names: Iterable[str]) -> list[str]:
        return [self._id[name] for name in self._in_order(written_names(tuple(names)))]

    def _in_order(self, names: Iterable[str]) -> list[str]:
        """The columns as they are declared, and then the others as they come."""
        return sorted(names, key=lambda name: self._rank.get(name, len(self._rank)))


def _grid(decision: Model, positions: Iterable[int]) -> dict[int, GridRow]:
    """Only the most used formulas get a column. Else each rule could widen all rows by one."""
    conditions = decision.conditions
    grid = {n: grid_row(conditions[n]) if n < len(conditions) else GridRow({}) for n in positions}
    uses = Counter(name for row in grid.values() for name in row.cells if isinstance(name, Inline))
    rare = {name for name, _ in uses.most_common()[_MOST_FORMULAS:]}
    for position, row in grid.items():
        moved = [cell for name, cell in row.cells.items() if name in rare]
        if moved:
            parts: list[Normal] = [cell[0] if len(cell) == 1 else Or(cell) for cell in moved]
            cells = {name: cell for name, cell in row.cells.items() if name not in rare}
            grid[position] = GridRow(
                cells, all_of([*parts, row.remainder] if row.remainder else parts)
            )
    return grid


def _given(decision: Model, position: int) -> list[Value | None]:
    """What one outcome gives for the target and for each output."""
    outcome = decision.outcomes[position]
    values = dict(outcome.outputs)
    return [outcome.label, *(values.get(output.name) for output in decision.outputs)]


def _formulas(values: Iterable[Value | None]) -> list[Inline]:
    return [value for value in values if isinstance(value, Inline)]


def _declarations(model: Model) -> list[str]:
    """Tags that stand beside no decision. The classes and the inputs' comments have a place."""
    attributes = tuple(
        replace(a, comments=Comments()) if a.name in model.inputs else a for a in model.attributes
    )
    bare = replace(model, attributes=attributes)
    return tags_beside_classes(bare) if model.is_classifier else tags.of_attributes(bare)
