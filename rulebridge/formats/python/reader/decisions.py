"""What a function returns, or a variable holds, as one decision. Its shape gives the policy."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import nan
from typing import TYPE_CHECKING

from rulebridge._support.diagnostics import quote
from rulebridge.formats import tags
from rulebridge.formats.python.reader.meanings import (
    Added,
    Arm,
    Choice,
    Contest,
    Entry,
    Given,
    Meaning,
    Node,
    Test,
    Varying,
    content,
    entries_of,
    is_blank,
    is_constant,
    latest,
    none_added,
    take_comments,
)
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading.branches import Branch, Then, add_branches
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.formulas import Operand, value_of
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused, refused_at
from rulebridge.model import ALL, NO_NUMBER, SUM, VOTE, Domain, OneOf, canonical, domain_of
from rulebridge.model.formulas import Absent, Reference
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.file import File


@dataclass(frozen=True)
class Layout:
    """Where in a tuple or a dict each result stands. Without a `target`, there is only one."""

    target: int | str | None = None
    outputs: Mapping[str, int | str] = field(default_factory=dict)
    #: That of the deciding rule's name, or of the list of the names of those that fire.
    rule: int | None = None
    #: The length that each tuple must have.
    width: int | None = None
    #: Adds what the file says elsewhere about a rule. It also gets the rule's answer.
    complete: Callable[[Outcome, Meaning], Outcome] = lambda outcome, _: outcome


class DecisionReader:
    def __init__(self, file: File, name: str, layout: Layout = Layout()) -> None:
        self._file, self._steps, self._name, self._layout = file, file.steps, name, layout
        #: The comments that wait for the next rule.
        self._comments: list[str] = []
        #: What the target and each output may be in place of a value, and their types.
        self._blanks: dict[str, list[Meaning]] = defaultdict(list)
        self._domains: dict[str, Domain] = {}
        self._is_list = False

    def define(self, given: Given, *, is_main: bool = False) -> DecisionDraft | None:
        """Make a step of it, which is a `let` if it can be."""
        draft, line = self._file.draft, given.node.lineno
        if is_main or self._layout.target is not None or self._collected(given):
            step = draft.decision(self._name, line)
            self.fill(step, given)
            return step
        remarks = tags.unescaped(take_comments(given))
        draft.define(self._name, [Branch(ALWAYS, self._then(given))], line, remarks)
        return None

    def fill(self, step: DecisionDraft, given: Given) -> None:
        step.outputs = dict.fromkeys(self._layout.outputs)
        found = self._collected(given)
        if found or isinstance(latest(given), Choice):
            step.remarks += tags.unescaped(take_comments(given))
        with refused_at(given.node):
            if isinstance(found, Contest):
                self._contest(step, found)
            elif found is None:
                add_branches(step, [Branch(ALWAYS, self._then(given))])
            else:
                self._collect(step, found, given)
        step.remarks += tags.unescaped(self._comments)

    def result(self, name: str) -> Varying:
        """The target or an output, as later code has it."""
        if self._is_list:
            return Varying(Reference(name), is_list=True, is_present=True)
        blanks = self._blanks[name]
        usual = None if None in blanks or not blanks else blanks[0]
        empty = "" if "" in blanks else usual
        number = nan if any(own != own for own in blanks) else usual
        domain = self._domains.get(name) or (None if usual is None else domain_of(usual))
        return Varying(
            Reference(name), (usual, usual, empty, number), domain, is_present=not blanks
        )

    def _field(self, whole: Given, key: int | str | None) -> Meaning:
        if key is None or content(whole) is None:
            return whole
        return self._steps.part(whole, key, whole.node, self._layout.width)

    def _collected(self, whole: Given) -> Contest | Added | None:
        """The votes, scores, points or items, unless the first rule that fires decides."""
        if isinstance(found := latest(whole), Contest):
            return found
        if isinstance(found, Choice) and self._layout.target is not None:
            return None
        match found := latest(self._field(whole, self._layout.target)):
            case Added(None, [*others, last]):
                is_default = last.condition is not None and last.condition == none_added(others)
                return replace(found, has_default=is_default)
            case Added() if not self._layout.outputs:
                return found
            # `if not fired: score = 0` is the default of a sum.
            case Choice([Arm(empty, Given() as default)], False, Given() as total):
                added = latest(total)
                is_sum = isinstance(added, Added) and added.start and not self._layout.outputs
                if is_sum and empty == none_added(added.entries):
                    return Added(added.start, [*added.entries, Entry(empty, default)], True)
        return None

    def _then(self, then: Given | Choice, outcome: Outcome | None = None) -> Then:
        """`outcome` is None until a tuple has been taken apart."""
        if isinstance(then, Choice):
            return list(self._arms(then, outcome))
        self._file.budget.spend(then.node)
        self._comments += take_comments(then)
        if isinstance(found := latest(then), Choice):
            return list(self._arms(found, outcome))
        if outcome is not None:
            return self._answer(then, outcome)
        layout = self._layout
        outputs = {name: self._field(then, key) for name, key in layout.outputs.items()}
        rule = None if layout.rule is None else self._field(then, layout.rule)
        answer = Given(self._field(then, layout.target), then.node)
        return self._then(answer, self._outcome(rule, outputs, then.node))

    def _arms(self, choice: Choice, outcome: Outcome | None) -> Iterator[Branch]:
        """A long row of `if`s is a long chain of `earlier`, so it is not walked by recursion."""
        while True:
            for condition, then in choice.arms:
                yield Branch(condition, self._then(then, outcome), falls_through=True)
            if not isinstance(latest(choice.earlier), Choice):
                break
            self._comments += take_comments(choice.earlier)
            choice = latest(choice.earlier)
        if choice.earlier:
            yield Branch(ALWAYS, self._then(choice.earlier, outcome), falls_through=True)

    def _outcome(self, rule: Meaning, outputs: Mapping[str, Meaning], node: Node) -> Outcome:
        """All of a rule but its answer and its comments."""
        values = [(name, value_of(self._operand(name, own, node))) for name, own in outputs.items()]
        given = tuple(own for own in values if own[1] != NO_NUMBER)
        return Outcome(NO_NUMBER, node.lineno, name=_text(rule), outputs=given)

    def _answer(self, given: Given, outcome: Outcome) -> Then:
        found, node, draft = latest(given), given.node, self._file.draft
        if isinstance(found, Test):
            self._note(self._name, Domain.BOOLEAN, node)
            holds, yes = self._steps.boolean(found, node).true, self._completed(outcome, given)
            no = replace(yes, label=False, comments=())
            return [Branch(holds, replace(yes, label=True)), Branch(ALWAYS, no)]
        blanks = len(self._blanks[self._name])
        operand = self._operand(self._name, found if isinstance(found, Varying) else given, node)
        domain = self._domains.get(self._name)
        # A rule with a formula still decides where that is missing.
        is_formula = domain in (Domain.NUMBER, None) and not isinstance(operand, Absent)
        if outcome.outputs and len(self._blanks[self._name]) > blanks and not is_formula:
            message = "this gives a further result where it may give no answer, which no rule can"
            raise Refused(node, message, "give an answer here, or None for all the results")
        if isinstance(operand, Reference) and domain is Domain.BOOLEAN:
            truth = Truth(OneOf(operand.attribute, (True,)), OneOf(operand.attribute, (False,)))
            return draft.giving(truth, self._completed(outcome, given))
        return (
            None if operand == Absent() else draft.giving(operand, self._completed(outcome, given))
        )

    def _completed(self, outcome: Outcome, answer: Given) -> Outcome:
        comments, self._comments = [*self._comments, *take_comments(answer)], []
        outcome = replace(outcome, comments=comments, place=answer.node.lineno)
        return self._layout.complete(outcome, latest(answer))

    def _operand(self, name: str, lazy: Meaning, node: Node) -> Operand:
        """A value that the target or an output gets."""
        found, types = self._steps.resolved(lazy, node), self._file.types
        if isinstance(found, Test):
            found = self._steps.define(self._steps.local(f"is_{name}"), Given(found, node))
        if isinstance(found, Varying) and not found.is_list:
            found = self._steps.filled(found, node)
            self._blanks[name] += [] if found.is_present else found.blanks
            if domain := types.likely(found):
                types.declare(found, domain)
                self._note(name, domain, node)
            return found.formula
        if not is_constant(found):
            help = "give a number, text, True, False, a date, a formula or None"
            raise Refused(node, f"{shown(node)} is not a plain value, as a result must be", help)
        if is_blank(found):
            self._blanks[name].append(found)
            return Absent()
        self._note(name, domain_of(found), node)
        return canonical(found) if self._file.has_only_floats else found

    def _note(self, name: str, domain: Domain, node: Node) -> None:
        if (first := self._domains.setdefault(name, domain)) is not domain:
            message = f"this gives a {domain} value, where the same result is {first} elsewhere"
            raise Refused(node, message, "give values of one type, or None")

    def _collect(self, step: DecisionDraft, added: Added, whole: Given) -> None:
        """A sum or a list. Each rule appends to the lists of the outputs, and to `fired`, too."""
        layout, entries = self._layout, added.entries
        step.policy, self._is_list = (SUM, False) if added.start else (ALL, True)
        if added.start:
            step.remarks += tags.unescaped(take_comments(added.start))
            step.start = value_of(self._operand(self._name, latest(added.start), added.start.node))
        names: dict[object, deque[Given]] = defaultdict(deque)
        for condition, name in (
            layout.rule and entries_of(self._field(whole, layout.rule), whole.node)
        ) or ():
            names[condition].append(name)
        lists = {
            n: entries_of(self._field(whole, key), whole.node) or []
            for n, key in layout.outputs.items()
        }
        for output, items in lists.items():
            if [own.condition for own in items] != [own.condition for own in entries]:
                message = f"the list {quote(output)} is not in step with {quote(self._name)}"
                raise Refused(whole.node, message, "append to both in each rule, None if need be")
        for position, (condition, given) in enumerate(entries):
            if self._is_list and is_blank(latest(given)):
                raise Refused(given.node, "a list of rules cannot hold this", "append a value")
            rule = names[condition].popleft() if names[condition] else None
            outputs = {output: items[position].given for output, items in lists.items()}
            outcome = self._completed(self._outcome(rule, outputs, given.node), given)
            outcome = replace(outcome, label=value_of(self._operand(self._name, given, given.node)))
            if given is entries[-1].given and added.has_default:
                step.default(outcome)
            else:
                step.rule(condition or ALWAYS, outcome)

    def _contest(self, step: DecisionDraft, contest: Contest) -> None:
        step.policy, step.listed = contest.policy, contest.classes
        for found, given, name, weight in contest.contenders:
            outcome = self._then(given)
            assert isinstance(outcome, Outcome)
            step.rule(found, replace(outcome, name=_text(name), weight=weight))
        if contest.default:
            then = self._then(contest.default)
            if isinstance(then, Outcome):
                step.default(then)
            elif isinstance(then, Sequence) or contest.policy is not VOTE:
                message = f"under `policy {contest.policy}`, every row gets an answer here"
                raise Refused(contest.default.node, message, "give one class")


def _text(lazy: Meaning) -> str | None:
    found = content(lazy)
    return found if isinstance(found, str) and found else None
