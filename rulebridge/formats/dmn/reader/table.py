"""A decision table's columns, rows and comments."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from rulebridge._support.diagnostics import LINE_END, RulebridgeError, free_name, listing, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.expressions import read_cell, read_expression, read_operand
from rulebridge.formats.dmn.reader.feel import Node, literals
from rulebridge.formats.dmn.reader.inputs import DOMAINS, description, variable_of
from rulebridge.formats.dmn.reader.meanings import Collected, Context, Meaning
from rulebridge.formats.dmn.reader.scope import Scope
from rulebridge.formats.dmn.vocabulary import EXPLANATIONS
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.formulas import Operand, constant_in
from rulebridge.formats.reading.hit_policies import (
    AGGREGATIONS,
    LISTS,
    NAMES,
    DecisionTable,
    OutputColumn,
    TableRow,
)
from rulebridge.model import (
    NO_NUMBER,
    Compare,
    Condition,
    Missing,
    OneOf,
    Op,
    Or,
    Value,
    tests_in,
    values_in,
)
from rulebridge.model.formulas import Absent, Reference
from rulebridge.model.tidy import ALWAYS, both, either

#: How a test of a number or a boolean starts.
_NO_TEXT = re.compile(r"[\s<>=\[\](-]*(\d|true\b|false\b)")


class Table:
    def __init__(self, scope: Scope, element: Element, variable: Element | None = None) -> None:
        """`variable` types the result."""
        self.scope, self.element, self._variable = scope, element, variable
        self.steps, self.file = scope.steps, scope.steps.file
        self.columns, self.rules = element.findall("input"), element.findall("rule")
        self.outputs = element.findall("output") or [self.file.one(element, "output")]
        self.policy = hit_policy_of(element)
        if self.policy not in NAMES.values():
            message = f"there is no hit policy {quote(self.policy)}"
            raise self.file.error(element, message, f"use one of {listing(NAMES.values(), 11)}")
        self._results: dict[str, Operand] = {}
        self._subjects: dict[Element, Meaning] = {}

    def read(self, step: DecisionDraft, default: TableRow | None = None) -> Meaning:
        """Fill a step. Return what the table gives to those that use it."""
        rows, default, policy = self.rows(), default or self._default(), self.policy
        names = self.names(step)
        columns = list(map(OutputColumn, names, map(self._listed, self.outputs)))
        if policy in ("PRIORITY", "OUTPUT ORDER") and not any(own.ranking for own in columns):
            message = "no output lists priorities, so the upper row goes first"
            self.file.caveat(self.element, message)
            policy = "FIRST" if policy == "PRIORITY" else "RULE ORDER"
        limits = self._limits(rows) if policy in ("UNIQUE", "ANY") else []
        line, self.steps.element = self.element.line, self.element
        table = DecisionTable(policy, line, columns, rows, default, limits, self.steps.given)
        if policy not in ("COLLECT SUM", "COLLECT COUNT"):
            for n in range(len(names)):
                self.check_results(step, n, (row.results[n] for row in table.all_rows))
        self.steps.add_table(step, table)
        if policy not in LISTS:
            return self.whole(list(map(Reference, names)))
        return self.whole([Collected(name, table) for name in names])

    def whole(self, outputs: Sequence[Meaning]) -> Meaning:
        members = dict(zip(map(variable_of, self.outputs), outputs, strict=True))
        return Context(members, is_table=True) if len(outputs) > 1 else outputs[0]

    def names(self, step: DecisionDraft) -> list[str]:
        """Choose the name of each output."""
        for output in self.outputs[1:]:
            if not variable_of(output):
                raise self.file.error(output, "one of several outputs has no name", "add one")
        if len(set(map(variable_of, self.outputs))) < len(self.outputs):
            raise self.file.error(self.element, "two outputs have the same name", "rename one")
        return [step.name, *map(self._free_name, self.outputs[1:])]

    def _free_name(self, output: Element) -> str:
        """An output whose name is taken is called as in `Fine.amount`."""
        steps, wanted = self.steps, self.steps.inputs.own_name(output)
        is_input = wanted in steps.inputs or variable_of(output) in steps.inputs.variables
        if is_input or wanted in steps.taken:
            wanted = free_name(f"{steps.owner}.{wanted}", steps.taken)
        steps.taken.add(wanted)
        return wanted

    def _typed(self, output: Element) -> list[Element]:
        """All that gives a type to an output."""
        wholes = [own for own in (self._variable, self.element) if own]
        if self.policy in ("COLLECT SUM", "COLLECT COUNT"):
            return [output]
        if len(self.outputs) == 1:
            return [output, *wholes]
        found = (self.steps.inputs.components(own).get(variable_of(output)) for own in wholes)
        return [output, *filter(None, found)]

    def _listed(self, output: Element) -> list[Value]:
        """The values that the file lists for an output, if it does."""
        lists = output.findall("outputValues")
        lists += [tests for own in self._typed(output) for tests in self.steps.inputs.allowed(own)]
        texts = filter(None, map(self.scope.text, lists))
        return list(dict.fromkeys(literals(next(texts, ""))))

    def check_results(self, step: DecisionDraft, position: int, results: Iterable[Operand]) -> None:
        """An engine checks or converts what a table gives. Rules only list the target's classes."""
        output = self.outputs[position]
        given = [result for result in dict.fromkeys(results) if not isinstance(result, Absent)]
        types = (self.steps.inputs.resolved(own)[0] for own in self._typed(output))
        declared = {DOMAINS[type] for type in types if type in DOMAINS}
        for result in given:
            if len(declared) == 1 and self.steps.domain(result) is None:
                self.steps.require(result, min(declared), "its column of the type")
        found = sorted(set(filter(None, map(self.steps.domain, given))))
        if len(found) > 1:
            message = f"this output is of the type {found[0]} in one row, and {found[1]} in another"
            raise self.file.error(output, message, "give it one type, or `null` for no value")
        if declared and not declared.issuperset(found):
            message = "an engine may convert or reject an output that is not of its column's type"
            self.file.caveat(output, message)
        values, listed = list(map(constant_in, given)), self._listed(output)
        if position == 0 and listed and None not in values:
            step.list_classes(step.name, tuple(listed))
        new = [quote(value) for value in values if value is not None and value not in listed]
        if listed and new:
            message = f"an engine may fail to answer {listing(new, 5)}, which the file does "
            self.file.caveat(output, message + "not list among the allowed values")

    def _default(self) -> TableRow | None:
        entries = [output.find("defaultOutputEntry") for output in self.outputs]
        results = [self.result(entry) if entry else Absent() for entry in entries]
        if all(isinstance(result, Absent) for result in results):
            return None
        return TableRow(ALWAYS, results, Outcome(NO_NUMBER, next(filter(None, entries)).line))

    def result(self, entry: Element) -> Operand:
        if (text := self.scope.text(entry)) not in self._results:
            self._results[text] = read_operand(self.scope, entry)
        return self._results[text]

    def cells(self, rule: Element) -> tuple[list[Element], list[Element]]:
        entries, results = rule.findall("inputEntry"), rule.findall("outputEntry")
        for cells, columns, kind in (
            (entries, self.columns, "input"),
            (results, self.outputs, "output"),
        ):
            if len(cells) != len(columns):
                message = f"this row has {len(cells)} {kind} cells, and the table {len(columns)}"
                raise self.file.error(rule, message, "give it one for each column; `-` is no test")
        return entries, results

    def rows(self) -> list[TableRow]:
        for column in self.columns:
            # A column that no row tests may hold anything.
            with suppress(RulebridgeError):
                self._subject(column)
        # For each column, the conditions of the texts that it has had. Tables repeat them a lot.
        known: list[dict[str, Condition]] = [{"-": ALWAYS, "": ALWAYS} for _ in self.columns]
        rows = []
        for rule in self.rules:
            entries, results = self.cells(rule)
            if self.policy in LISTS + AGGREGATIONS and not any(map(self.scope.text, results)):
                self.file.caveat(rule, "a row without any output is left out, as in Camunda 7")
                continue
            conditions = []
            for column, entry, seen in zip(self.columns, entries, known, strict=True):
                if (text := self.scope.text(entry)) not in seen:
                    subject, aliases = self._subject(column), self._aliases(column)
                    seen[text] = readable(read_cell(self.scope, entry, subject, aliases))
                conditions.append(seen[text])
            given = list(map(self.result, results))
            rows.append(TableRow(readable(both(conditions)), given, self.outcome(rule)))
        return rows

    def _subject(self, column: Element) -> Meaning:
        if column in self._subjects:
            return self._subjects[column]
        holder, inputs = self.file.one(column, "inputExpression"), self.steps.inputs
        name = None if self.scope.text(holder) else stand_in(column)
        if name and not _input_variable(column):
            self.file.caveat(column, "this column has no expression, so its label is the input")
        subject = read_expression(self.scope, holder, Node("name", [name]) if name else None)
        if isinstance(subject, Reference) and subject.attribute in inputs:
            if self._is_mistyped(column, holder) and not self.steps.domain(subject):
                message = "this column has the type string but no text, which fails in Camunda 7"
                self.file.caveat(holder, message)
            else:
                inputs.add_column(subject.attribute, column, holder)
        self._subjects[column] = subject
        return subject

    def _is_mistyped(self, column: Element, holder: Element) -> bool:
        """Modellers give a new column the type string, which most engines do not check."""
        if holder.get("typeRef") != "string":
            return False
        position = self.columns.index(column)
        cells = (rule.findall("inputEntry")[position : position + 1] for rule in self.rules)
        texts = [entry.findtext("text") for found in cells for entry in found]
        has_text = any('"' in text or "'" in text for text in texts)
        return not has_text and any(map(_NO_TEXT.match, texts))

    def _aliases(self, column: Element) -> list[str]:
        """What Camunda calls the column's value."""
        default = "cellInput" if self.scope.dialect.is_camunda else ""
        return [name] if (name := _input_variable(column) or default) else []

    def _limits(self, rows: Sequence[TableRow]) -> list[Condition]:
        """Rows that must not overlap may do so on values that cannot occur."""
        limits = []
        tested: dict[str, set[Value]] = {}
        for test in (test for row in rows for test in tests_in(row.condition)):
            tested.setdefault(test.attribute, set()).update(values_in(test))
        for name, values in tested.items():
            listed = self.steps.inputs.limits.get(name, ())
            allowed = [
                read_cell(self.scope, tests, Reference(name)) for tests in dict.fromkeys(listed)
            ]
            if classes := self.steps.given.get(name):
                allowed.append(OneOf(name, classes))
            if name in self.steps.inputs.whole:
                # Nothing lies between neighbouring whole numbers, so `< 5` and `> 4` are apart.
                lows = sorted(v for v in values if isinstance(v, int) and v + 1 in values)
                allowed += [
                    Or((Compare(name, Op.LE, n), Compare(name, Op.GE, n + 1))) for n in lows
                ]
            limits += [either([Missing(name), own]) for own in allowed]
        return limits

    def comments(self, rule: Element) -> list[str]:
        """Our export repeats a rule's name in its description, which is what editors show."""
        text, name = rule.findtext("description"), rule.get("label")
        if name and f"{text}\n".startswith(f"{name}\n"):
            lines = LINE_END.split(text.removeprefix(name))[1:]
        else:
            lines = description(rule)
            lines = lines[1:] if lines[:1] == [name] else lines
        notes = (entry.findtext("text").strip() for entry in rule.findall("annotationEntry"))
        own = (line for line in lines if line not in EXPLANATIONS.values())
        return [*self.file.take_comments(rule), *own, *filter(None, notes)]

    def outcome(self, rule: Element) -> Outcome:
        """The row's line, comments and name. Its label is filled in later."""
        return Outcome(NO_NUMBER, rule.line, self.comments(rule), rule.get("label") or None)


def stand_in(column: Element) -> str:
    """The variable of a column that has no expression. Camunda 7 takes its `inputVariable`."""
    return _input_variable(column) or column.get("label")


def _input_variable(column: Element) -> str:
    named = (name for key, name in column.attributes.items() if key.endswith("}inputVariable"))
    return next(named, "")


def hit_policy_of(table: Element) -> str:
    return f"{table.get('hitPolicy', 'UNIQUE')} {table.get('aggregation')}".strip()
