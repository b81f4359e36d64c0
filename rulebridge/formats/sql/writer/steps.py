"""Each step of a rule base as named values, so that it is written once."""

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from rulebridge._support.templating import render
from rulebridge.formats import tags
from rulebridge.formats.sql.vocabulary import LARGEST_EXPONENT, PART_TAG
from rulebridge.formats.sql.writer.formulas import Formulas
from rulebridge.formats.sql.writer.layers import Named, Values
from rulebridge.formats.sql.writer.standard import Places, Sql
from rulebridge.language.spelling import spell
from rulebridge.model import (
    ALL,
    CLOSEST,
    SUM,
    VOTE,
    Attribute,
    Condition,
    Decision,
    Domain,
    Has,
    Inline,
    Kind,
    Let,
    Model,
    Relation,
    TextTest,
    Value,
)


class Steps:
    """The steps of `write.model`. `columns` has the code for each of its inputs.

    `traced` says that the query also asks how the main decision came about.
    """

    def __init__(self, write: Sql, columns: Mapping[str, str], *, traced: bool) -> None:
        self.write, self.chain, self.values = write, write.model.chain, Values()
        #: The mark of each result, by its key in the chain.
        self.marks: dict[str, str] = {}
        self.places = Places({n: self.values.column(sql) for n, sql in columns.items()}, self.marks)
        #: The decision that gives each target and output.
        self.decisions: dict[str, DecisionStep] = {}
        for step in self.chain.steps:
            if isinstance(step, Let):
                self._add_let(step)
            else:
                decision = DecisionStep(self, step, traced=traced and step is self.chain.main)
                for given in step.gives:
                    self._add(given, decision.result(given))
                    self.decisions[given.name] = decision
        self.main = self.decisions[self.chain.main.name]

    def formulas(self, step: str) -> Formulas:
        return Formulas(step, self.write, self.values, self.places, self.chain.attribute)

    def type_of(self, attribute: Attribute) -> str:
        """That of a result or, if it is a list, of its items."""
        is_whole = all(type(value) is int and abs(value) < 2**63 for value in attribute.values)
        return (
            "BIGINT" if attribute.values and is_whole else self.write.forms.types[attribute.domain]
        )

    def tag(self, results: Iterable[str]) -> None:
        """Give each step its tags. They name only what a query with these results holds."""
        # An output, or a test on a list, can be read back only beside its decision.
        for name, giver in self.chain.giver.items():
            if isinstance(giver, Let) and isinstance(giver.definition, Has):
                self.values.kept[self.marks[name]] = self.marks[giver.definition.attribute]
            elif name != giver.name:
                self.values.kept[self.marks[name]] = self.marks[giver.name]
        model, needed = self.write.model, self.values.uses(results)
        held = {str(key) for key in self.chain.results if self.marks[key] in needed}
        for step in (*model.steps, model.main):
            if step.name not in held:
                continue
            probability = []
            if isinstance(step, Decision):
                step = _restricted(step, held)
                names = step.probability.argument.as_let.uses if step.probability else ()
                if all(name in held or name in model.attribute for name in names):
                    probability = tags.of_probability(step, model)
                for output in step.outputs:
                    self.values.caption(self.marks[output.name], [f"@output {spell(output.name)}"])
            lines = [*tags.of_step(step, model), *probability]
            self.values.caption(self.marks[self.chain.key(step.name)], lines)

    def _add(self, attribute: Attribute, sql: str) -> None:
        name = attribute.name
        kind = self.write.forms.types[Domain.TEXT] if attribute.is_list else self.type_of(attribute)
        is_step = not isinstance(name, Inline)
        comments = [] if is_step else [f"{PART_TAG} {name}"]
        self.marks[name] = self.values.add(Named(name, sql, comments, kind, is_step))

    def _add_let(self, let: Let) -> None:
        definition, formulas = let.definition, self.formulas(let.name)
        (given,) = let.gives
        if isinstance(definition, Condition):
            decision = self.chain.as_decision(let)
            sql = DecisionStep(self, decision, traced=False).result(decision.gives[0])
        elif isinstance(definition, Has):
            listed = self.chain.attribute[definition.attribute]
            sql = self.decisions[listed.name].has(listed, definition.value)
        elif isinstance(definition, Relation):
            sql = formulas.relation(definition)
        elif isinstance(definition, TextTest):
            sql = formulas.text_test(definition)
        else:
            sql = formulas.value(definition)
        self._add(given, sql)


def _restricted(decision: Decision, held: Container[str]) -> Decision:
    """Without the outputs and the expected results that are not `held`."""
    cases = (
        replace(case, results=tuple(result for result in case.results if result[0] in held))
        for case in decision.expectations
    )
    return replace(
        decision,
        outputs=tuple(output for output in decision.outputs if output.name in held),
        expectations=tuple(
            case
            for case, whole in zip(cases, decision.expectations, strict=True)
            if case.results or case.label is not None or not whole.results
        ),
    )


class DecisionStep:
    """One decision. Where several values follow from its rules, their verdicts get names."""

    def __init__(self, steps: Steps, model: Model, *, traced: bool) -> None:
        self._model, self._values = model, steps.values
        self._write = write = type(steps.write)(model, steps.places)
        self._formulas, self._clauses = steps.formulas(model.name), write.clauses()
        self._policy = policy = model.policy_in_effect
        #: The test of whether each rule fires.
        self._fires = [write.chain(c.terms, "AND") for c in self._clauses[: len(model.rules)]]
        #: Under `vote`, the mark of the total of each class that has rules.
        self._totals: dict[Value, str] = {}
        #: The mark of the deciding outcome's number, from 1.
        self.deciding: str | None = None
        self._are_named = policy is ALL or (policy is SUM and bool(traced or model.default))
        is_numbered = not policy.is_collecting and bool(traced or model.outputs)
        if self._are_named or (policy is VOTE and is_numbered):
            self._fires = [self._named_test(*pair) for pair in enumerate(self._fires)]
        if policy is VOTE:
            remarks = {name: self._remarks(at) for at, name in enumerate(model.names)}
            for at, name in enumerate(model.names[: len(model.rules)]):
                remarks[name] += [] if name == f"r{at + 1}" else [f"@position {at + 1}"]
            tested = zip(self._clauses, self._fires, strict=False)
            clauses = [replace(c, terms=[fires]) for c, fires in tested]
            for label, own in write.voters(clauses).items():
                total = write.votes(own, remarks).lstrip("\n")
                self._totals[label] = self._whole(f"votes {label}", total)
        if is_numbered:
            numbers = [str(number) for number in range(1, len(model.outcomes) + 1)]
            comments = [f"{PART_TAG} the number of the rule that decides {model.name}"]
            self.deciding = self._whole("rule", self._picked(numbers, "NULL"), comments)

    def result(self, given: Attribute) -> str:
        """The target or an output."""
        values = self._model.given_by_outcomes(given.name)
        if self._policy is ALL:
            items = [self._item(value, given.domain) for value in values]
            return self._listed(items, is_target=given.name == self._model.name)
        answers = [self._value(value, given) for value in values]
        if self._policy is SUM:
            return self._sum(answers, self._value(self._model.start_value, given))
        null = self._formulas.null(given.domain)
        return self._by_rule(answers, null) if self.deciding else self._picked(answers, null)

    def rule(self) -> str:
        """The deciding rule's name, or the list of those that fire."""
        names, write = self._model.names, self._write
        if self._policy.is_collecting:
            return self._listed([self._item(name, Domain.TEXT) for name in names])
        return self._by_rule(list(map(write.literal, names)), self._formulas.null(Domain.TEXT))

    def probabilities(self) -> list[str]:
        """For each class."""
        model, number = self._model, self._formulas.number
        model.require_one_class("probabilities")
        classes, null = model.target.classes, self._formulas.null(Domain.NUMBER)
        if model.probability is not None:
            x, one = self._formulas.read(model.probability.argument), number(1)
            logistic = (
                f"CASE\n  WHEN {self.deciding} IS NULL THEN NULL\n"
                f"  WHEN {x} > {LARGEST_EXPONENT} THEN {one}\n"
                f"  WHEN {x} < -{LARGEST_EXPONENT} THEN {number(0)}\n"
                f"  ELSE {one} / ({one} + exp(-{x}))\nEND"
            )
            kind = self._write.forms.types[Domain.NUMBER]
            share = self._values.add(Named("probability", logistic, (), kind))
            return [share if c == model.probability.label else f"{one} - {share}" for c in classes]
        if self._policy is VOTE:
            return [self._write.vote_share(label, self._totals) for label in classes]
        shares = list(map(model.probabilities, model.outcomes))
        return [self._by_rule([number(s[i]) for s in shares], null) for i in range(len(classes))]

    def has(self, listed: Attribute, value: Value) -> str:
        write, tests = self._write, []
        items = self._model.given_by_outcomes(listed.name)
        for fires, item in zip(self.in_answer(), items, strict=True):
            if isinstance(item, Inline):
                is_text = listed.domain is Domain.TEXT
                own = self._formulas.read(item)
                own = write.forms.exact_text.format(own) if is_text else own
                tests.append(f"{fires} AND {own} = {write.comparand(value)}")
            elif item == value:
                tests.append(fires)
        found = write.chain(tests, "OR") or write.never
        return write.choice([([found], write.literal(True))], write.literal(False))

    def _remarks(self, position: int) -> list[str]:
        return tags.remarks(self._model, position, named=False)

    def _commented(self, position: int, code: str) -> str:
        return self._write.commented(self._remarks(position), code)

    def _whole(self, words: str, sql: str, comments: Sequence[str] = ()) -> str:
        name = f"{self._model.name} {words}"
        return self._values.add(Named(name, sql, comments, "BIGINT"))

    def _named_test(self, position: int, test: str) -> str:
        fires = self._write.points(1, [test])
        remarks = self._remarks(position) if self._policy.is_collecting else []
        return f"{self._whole(self._model.names[position], fires, remarks)} = 1"

    def in_answer(self) -> list[str]:
        """Under `sum` and `all`, the test of whether each outcome has a part in the answer."""
        if self._model.default is None:
            return self._fires
        return [*self._fires, f"NOT ({self._write.chain(self._fires, 'OR') or self._write.never})"]

    def _value(self, value: Value | None, given: Attribute) -> str:
        if isinstance(value, Inline):
            return self._formulas.read(value)
        if value is None or value == "":
            return self._formulas.null(given.domain)
        if given.kind is Kind.NUMBER and isinstance(value, int | float):
            return self._formulas.number(value)
        return self._write.literal(value)

    def _by_rule(self, answers: Sequence[str], null: str) -> str:
        numbered = enumerate(answers, start=1)
        whens = "".join(f"  WHEN {n} THEN {answer}\n" for n, answer in numbered if answer != null)
        whens = whens or f"  WHEN 1 THEN {null}\n"
        return f"CASE {self.deciding}\n{whens}END"

    def _picked(self, answers: Sequence[str], null: str) -> str:
        """The answer of the outcome that decides."""
        write, rules = self._write, self._model.rules
        otherwise = answers[-1] if self._model.default else null
        if not rules:
            return self._commented(0, otherwise) if self._model.default else null
        if self._policy is CLOSEST:
            scores = (self._commented(at, write.score(c)) for at, c in enumerate(self._clauses))
            return self._best(list(zip(scores, answers, strict=True)))
        if self._policy is VOTE:
            entries = [
                (self._commented(len(rules), "0") if self._model.default else " 0", otherwise)
            ]
            for label, total in self._totals.items():
                own = [at for at, rule in enumerate(rules) if rule.label == label]
                *heavier, lightest = sorted(own, key=lambda at: -rules[at].weight)
                last = answers[lightest]
                cases = [([self._fires[at]], answers[at]) for at in heavier if answers[at] != last]
                entries.append((f" {total}", write.choice(cases, last) if cases else last))
            return self._best(entries)
        lines = [
            f"WHEN {fires} THEN {own}" for fires, own in zip(self._fires, answers, strict=False)
        ]
        lines += [f"ELSE {otherwise}"] if self._model.default else []
        return "CASE" + "".join(self._commented(*pair) for pair in enumerate(lines)) + "\nEND"

    def _best(self, entries: Sequence[tuple[str, str]]) -> str:
        return render("sql/best.j2", write=self._write, entries=entries).strip()

    def _sum(self, terms: Sequence[str], start: str) -> str:
        write, zero, operands = self._write, self._formulas.number(0), [start]
        for position, (fires, term) in enumerate(zip(self._fires, terms, strict=False)):
            comments = [] if self._are_named else self._remarks(position)
            operands.append(write.commented(comments, write.choice([([fires], term)], zero)))
        total = self._formulas.folded(operands, " +")
        if any(isinstance(name, Inline) for name in self._model.uses):
            total = self._formulas.without_nan(total)
        if self._model.default is None:
            return total
        otherwise = self._commented(
            len(self._fires), f"WHEN {self.in_answer()[-1]} THEN {terms[-1]}"
        )
        return f"CASE{otherwise}\n  ELSE {total}\nEND"

    def _item(self, value: Value | None, domain: Domain) -> str:
        """A comma, and an item of a list as JSON."""
        write = self._write
        if not isinstance(value, Inline):
            plain = value.isoformat() if isinstance(value, date) else None if value == "" else value
            return write.literal(f", {json.dumps(plain, ensure_ascii=False)}")
        own = self._formulas.read(value)
        if domain is Domain.BOOLEAN:
            is_true = f"{own} = {write.literal(True)}"
            present = write.choice([([is_true], write.literal(", true"))], write.literal(", false"))
        else:
            as_json = write.forms.json[domain].format(own)
            present = write.concatenation([write.literal(", "), as_json])
        return write.choice([([f"{own} IS NULL"], write.literal(", null"))], present)

    def _listed(self, items: Sequence[str], *, is_target: bool = False) -> str:
        """The JSON array of the items of the outcomes that are in the answer."""
        write = self._write
        if not items:
            return write.literal("[]")
        pieces = [
            "\n  " + write.choice([([fires], item)], write.forms.long_text)
            for fires, item in zip(self.in_answer(), items, strict=True)
        ]
        if is_target and self._model.default:
            pieces[-1] = self._commented(len(pieces) - 1, pieces[-1].lstrip())
        inner = write.forms.tail.format(write.joined_strings(pieces))
        return write.concatenation([write.literal("["), inner, write.literal("]")])
