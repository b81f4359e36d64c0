"""Each step of a rule base as named values, so that it is written once."""

import json
from collections.abc import Mapping, Sequence
from datetime import date

from rulebridge._support.templating import render
from rulebridge.formats import tags
from rulebridge.formats.sql.writer.formulas import Formulas
from rulebridge.formats.sql.writer.layers import Named, Values
from rulebridge.formats.sql.writer.standard import Places, Sql
from rulebridge.language.printer import print_definition
from rulebridge.model import (
    ALL,
    CLOSEST,
    SUM,
    VOTE,
    Attribute,
    Condition,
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

#: Beyond this, `exp` would overflow or underflow, which is an error in most engines.
_LARGEST_EXPONENT = 700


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
                    self._add(given, decision.result(given), decision.captions(given))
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

    def _add(self, attribute: Attribute, sql: str, comments: Sequence[str]) -> None:
        kind = self.write.forms.types[Domain.TEXT] if attribute.is_list else self.type_of(attribute)
        self.marks[attribute.name] = self.values.add(Named(attribute.name, sql, comments, kind))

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
        text = let.name
        if not isinstance(text, Inline):
            text = f"let {text} = {print_definition(let)}"
        self._add(given, sql, tags.escaped([*let.comments, text]))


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
        if self._are_named:
            self._fires = [self._named_test(*pair) for pair in enumerate(self._fires)]
        if policy is VOTE:
            remarks = {name: self._remarks(at) for at, name in enumerate(model.names)}
            for label, own in write.voters(self._clauses).items():
                total = write.votes(own, remarks).lstrip("\n")
                self._totals[label] = self._whole(f"votes {label}", total)
        if not policy.is_collecting and (traced or model.outputs):
            numbers = [str(number) for number in range(1, len(model.outcomes) + 1)]
            comments = [*model.remarks, f"The number of the rule that decides {model.name}."]
            self.deciding = self._whole("rule", self._picked(numbers, "NULL"), comments)

    def captions(self, given: Attribute) -> list[str]:
        if given.name != self._model.name:
            return tags.escaped([*given.comments, f"output {given.name}"])
        remarks = () if self.deciding else self._model.remarks
        return tags.escaped([*remarks, f"target {given.name}, by policy {self._policy}"])

    def result(self, given: Attribute) -> str:
        """The target or an output."""
        values = self._model.given_by_outcomes(given.name)
        if self._policy is ALL:
            return self._listed([self._item(value, given.domain) for value in values])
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
                f"  WHEN {x} > {_LARGEST_EXPONENT} THEN {one}\n"
                f"  WHEN {x} < -{_LARGEST_EXPONENT} THEN {number(0)}\n"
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
        outcome, name = self._model.outcomes[position], self._model.names[position]
        has_name = position < len(self._model.rules) and name != f"r{position + 1}"
        return tags.escaped([*outcome.comments, *([f"rule {name}"] if has_name else [])])

    def _commented(self, position: int, code: str) -> str:
        return self._write.commented(self._remarks(position), code)

    def _whole(self, words: str, sql: str, comments: Sequence[str] = ()) -> str:
        name = f"{self._model.name} {words}"
        return self._values.add(Named(name, sql, tags.escaped(comments), "BIGINT"))

    def _named_test(self, position: int, test: str) -> str:
        fires = self._write.points(1, [test])
        return f"{self._whole(self._model.names[position], fires, self._remarks(position))} = 1"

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
        return f"CASE {self.deciding}\n{whens}END" if whens else null

    def _picked(self, answers: Sequence[str], null: str) -> str:
        """The answer of the outcome that decides."""
        write, rules = self._write, self._model.rules
        otherwise = answers[-1] if self._model.default else null
        if not rules:
            return otherwise
        if self._policy is CLOSEST:
            scores = (self._commented(at, write.score(c)) for at, c in enumerate(self._clauses))
            return self._best(list(zip(scores, answers, strict=True)))
        if self._policy is VOTE:
            entries = [(" 0", otherwise)]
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
        return f"CASE WHEN {self.in_answer()[-1]} THEN {terms[-1]} ELSE {total}\nEND"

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

    def _listed(self, items: Sequence[str]) -> str:
        """The JSON array of the items of the outcomes that are in the answer."""
        write = self._write
        if not items:
            return write.literal("[]")
        pieces = [
            "\n  " + write.choice([([fires], item)], write.forms.long_text)
            for fires, item in zip(self.in_answer(), items, strict=True)
        ]
        inner = write.forms.tail.format(write.joined_strings(pieces))
        return write.concatenation([write.literal("["), inner, write.literal("]")])
