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
    Won,
    content,
    entries_of,
    is_blank,
    is_constant,
    latest,
    none_added,
    take_comments,
)
from rulebridge.formats.python.reader.scope import whole_weight
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading.branches import Branch, Then, add_branches
from rulebridge.formats.reading.decisions import DecisionDraft, Found, Outcome
from rulebridge.formats.reading.formulas import Operand, formula_of, operation, value_of
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import (
    ALL,
    FIRST,
    NO_NUMBER,
    SUM,
    VOTE,
    Condition,
    Domain,
    OneOf,
    Policy,
    Similarity,
    Value,
    canonical,
    domain_of,
)
from rulebridge.model.formulas import Absent, Formula, Number, Operation, Operator, Reference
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
    def __init__(self, file: File, name: str, given: Given, layout: Layout) -> None:
        self._file, self._steps, self._name, self._layout = file, file.steps, name, layout
        self._line = given.node.lineno
        self.policy: Policy = FIRST
        self._branches: list[Branch] = []
        self._rules: list[tuple[Found, Outcome]] = []
        self._default: Outcome | None = None
        self._start: Value | None = None
        self._classes: Sequence[Value] = ()
        #: Its formula, if that is all that it is.
        self.formula: Formula | None = None
        #: The comments that wait for the next rule, and those on the whole decision.
        self._comments: list[str] = []
        self._remarks: list[str] = []
        #: All that the target and each output may be.
        self._values: dict[str, list[Meaning]] = defaultdict(list)
        self._domains: dict[str, Domain] = {}
        try:
            self._read(given)
        except Misfit as error:
            raise Refused(given.node, *error.args) from None
        self._remarks = tags.unescaped([*self._remarks, *self._comments])

    def define(self, *, is_main: bool = False) -> DecisionDraft | None:
        """Make a step of it, which is a `let` if it can be."""
        draft = self._file.draft
        if isinstance(self.formula, Operation) and self._layout.target is None:
            (branch,) = self._branches
            assert isinstance(branch.then, Outcome)
            comments = [*self._remarks, *branch.then.comments]
            if not any(line.startswith("@") for line in comments):
                draft.define(self._name, self.formula, self._line, comments)
                return None
        if self.policy is FIRST and not self._layout.outputs and not is_main:
            draft.define(self._name, self._branches, self._line, self._remarks)
            return None
        step = draft.decision(self._name, self._line)
        self.fill(step)
        return step

    def fill(self, step: DecisionDraft) -> None:
        step.policy, step.start, step.listed = self.policy, self._start, self._classes
        step.outputs = dict.fromkeys(self._layout.outputs)
        step.remarks += self._remarks
        add_branches(step, self._branches)
        for condition, outcome in self._rules:
            step.rule(condition, outcome)
        if self._default:
            step.default(self._default)

    def result(self, name: str) -> Varying:
        """The target or an output, as later code has it."""
        blanks: list[Meaning] = []
        is_nonzero = self.policy is FIRST
        for value in self._values[name]:
            if isinstance(value, Varying):
                blanks += [] if value.is_present else value.blanks
                is_nonzero &= value.is_nonzero
            else:
                blanks += [value] if is_blank(value) else []
                is_nonzero &= value != 0
        if self.policy is ALL:
            return Varying(Reference(name), is_list=True, is_present=True)
        usual = None if None in blanks or not blanks else blanks[0]
        empty = "" if "" in blanks else usual
        number = nan if any(own != own for own in blanks) else usual
        domain = self._domains.get(name) or (None if usual is None else domain_of(usual))
        value = Varying(Reference(name), (usual, usual, empty, number), domain)
        if self.policy is not SUM and all(map(is_constant, self._values[name])):
            value = replace(value, classes=frozenset(self._values[name]))
        return replace(value, is_present=not blanks, is_nonzero=is_nonzero)

    def _read(self, given: Given) -> None:
        found, layout = latest(given), self._layout
        if isinstance(found, Choice) and self._is_contest(found):
            *first, (_, last) = found.arms
            assert isinstance(last, Given)
            self._remarks += take_comments(given)
            self._contest(last, first)
            return
        if isinstance(found, Choice) and layout.target is not None:
            answer = None
        elif self._contest_in(given):
            self._remarks += take_comments(given)
            self._contest(given, [])
            return
        else:
            answer = Given(self._field(given, layout.target), given.node)
        if answer and self._collect(answer, given):
            return
        if isinstance(found, Choice):
            self._remarks += take_comments(given)
        then = self._then(given, None)
        self._branches = [Branch(ALWAYS, then)]
        if isinstance(then, Outcome) and answer and isinstance(latest(answer), Varying):
            self.formula = getattr(then.label, "definition", None)

    def _field(self, whole: Given, key: int | str | None) -> Meaning:
        if key is None:
            return whole
        if content(whole) is None:
            return None
        return self._steps.part(whole, key, whole.node, self._layout.width)

    # Under `first`.

    def _then(self, then: Given | Choice, outcome: Outcome | None) -> Then:
        """`outcome` is None until a tuple has been taken apart."""
        if isinstance(then, Choice):
            return list(self._arms(then, outcome))
        self._file.budget.spend(then.node)
        self._comments += take_comments(then)
        found = latest(then)
        if isinstance(found, Choice) and not self._is_contest(found):
            return list(self._arms(found, outcome))
        if outcome is None:
            answer = Given(self._field(then, self._layout.target), then.node)
            return self._then(answer, self._outcome(then))
        return self._answer(then, outcome)

    def _arms(self, choice: Choice, outcome: Outcome | None) -> Iterator[Branch]:
        while True:
            for condition, then in choice.arms:
                yield Branch(condition, self._then(then, outcome), falls_through=True)
            if choice.earlier is None:
                return
            earlier = latest(choice.earlier)
            if not isinstance(earlier, Choice) or self._is_contest(earlier):
                yield Branch(ALWAYS, self._then(choice.earlier, outcome), falls_through=True)
                return
            self._comments += take_comments(choice.earlier)
            choice = earlier

    def _outcome(self, whole: Given) -> Outcome:
        """All of a rule but its answer and its comments."""
        layout, node = self._layout, whole.node
        outputs = {name: self._field(whole, key) for name, key in layout.outputs.items()}
        rule = None if layout.rule is None else self._field(whole, layout.rule)
        return self._with_outputs(Outcome(NO_NUMBER, node.lineno, name=_text(rule)), outputs, node)

    def _with_outputs(self, outcome: Outcome, parts: Mapping[str, Meaning], node: Node) -> Outcome:
        values = [(name, self._value(name, part, node)) for name, part in parts.items()]
        return replace(outcome, outputs=tuple(own for own in values if own[1] != NO_NUMBER))

    def _answer(self, given: Given, outcome: Outcome) -> Then:
        found, node = latest(given), given.node
        meaning: Operand | Truth
        if isinstance(found, Test):
            meaning = self._steps.boolean(found, node)
            self._note(self._name, True, node)
        else:
            meaning = self._operand(
                self._name, found if isinstance(found, Varying) else given, node
            )
        kept = self._values[self._name][-1]
        if isinstance(kept, Varying) and self._file.types.likely(kept) is Domain.BOOLEAN:
            self._file.types.use(kept, Domain.BOOLEAN, node)
            meaning = Truth(OneOf(kept.name, (True,)), OneOf(kept.name, (False,)))
        may_lack = is_blank(kept)
        if isinstance(kept, Varying) and not kept.is_present:
            # A rule with a formula still decides where that is missing.
            may_lack = self._file.types.likely(kept) not in (Domain.NUMBER, None)
        if outcome.outputs and may_lack:
            message = "this gives a further result where it may give no answer, which no rule can"
            raise Refused(node, message, "give an answer here, or None for all the results")
        if is_blank(kept):
            return None
        outcome = self._completed(replace(outcome, place=node.lineno), found)
        if isinstance(meaning, Truth) and isinstance(found, Test):
            no = replace(outcome, label=False, comments=())
            return [Branch(meaning.true, replace(outcome, label=True)), Branch(ALWAYS, no)]
        return self._file.draft.giving(meaning, outcome)

    def _completed(self, outcome: Outcome, answer: Meaning) -> Outcome:
        comments, self._comments = self._comments, []
        return self._layout.complete(replace(outcome, comments=comments), answer)

    def _operand(self, name: str, lazy: Meaning, node: Node) -> Operand:
        """A value that the target or an output gets."""
        found = self._steps.resolved(lazy, node)
        if isinstance(found, Test):
            found = self._steps.define(self._steps.local(f"is_{name}"), Given(found, node))
        if isinstance(found, Varying) and not found.is_list:
            found = self._steps.filled(found, node)
            if domain := self._file.types.likely(found):
                self._file.types.declare(found, domain)
        elif not is_constant(found):
            help = "give a number, text, True, False, a date, a formula or None"
            raise Refused(node, f"{shown(node)} is not a plain value, as a result must be", help)
        self._note(name, found, node)
        if isinstance(found, Varying):
            return found.formula
        if is_blank(found):
            return Absent()
        return canonical(found) if self._file.has_only_floats else found

    def _note(self, name: str, value: Meaning, node: Node) -> None:
        self._values[name].append(value)
        if isinstance(value, Varying):
            domain = self._file.types.known(value)
        else:
            domain = None if is_blank(value) else domain_of(value)
        if domain and (first := self._domains.setdefault(name, domain)) is not domain:
            message = f"this gives a {domain} value, where the same result is {first} elsewhere"
            raise Refused(node, message, "give values of one type, or None")

    def _value(self, name: str, lazy: Meaning, node: Node) -> Value:
        return value_of(self._operand(name, lazy, node))

    # Under `sum` and `all`.

    def _collect(self, answer: Given, whole: Given) -> bool:
        """Read it, if it is a sum or a list."""
        total, default = answer, None
        match found := latest(answer):
            case Choice([Arm(_, Given())], False, Given() as total):
                default = found.arms[0]
        added = latest(total)
        if not isinstance(added, Added) or (default and added.is_list):
            return False
        if self._layout.outputs and not added.is_list:
            return False
        fired = self._field(whole, self._layout.rule) if self._layout.rule else None
        names: dict[Condition | None, deque[str | None]] = defaultdict(deque)
        for entry in entries_of(fired, whole.node) or ():
            names[entry.condition].append(_text(entry.given))
        if added.is_list:
            self._list(answer, whole, names)
        elif not self._sum(total, default, names):
            return False
        self._remarks += [*take_comments(whole), *take_comments(answer)]
        return True

    def _item(self, entry: Entry, names: Mapping[Condition | None, deque[str | None]]) -> Outcome:
        own, node = names[entry.condition], entry.given.node
        self._comments += take_comments(entry.given)
        label = self._value(self._name, entry.given, node)
        outcome = Outcome(label, node.lineno, name=own.popleft() if own else None)
        return self._completed(outcome, latest(entry.given))

    def _list(
        self, answer: Given, whole: Given, names: Mapping[Condition | None, deque[str | None]]
    ) -> None:
        self.policy = ALL
        entries = entries_of(answer, whole.node) or []
        others = {}
        for name, key in self._layout.outputs.items():
            others[name] = entries_of(self._field(whole, key), whole.node) or []
            if [own.condition for own in others[name]] != [own.condition for own in entries]:
                message = f"the list {quote(name)} is not in step with {quote(self._name)}"
                raise Refused(whole.node, message, "append to both in each rule, None if need be")
        for position, entry in enumerate(entries):
            outcome, node = self._item(entry, names), entry.given.node
            if is_blank(latest(entry.given)):
                raise Refused(
                    node, "a list of rules cannot hold this", "append a class or a number"
                )
            parts = {name: own[position].given for name, own in others.items()}
            outcome = self._with_outputs(outcome, parts, node)
            is_last = entry is entries[-1] and entry.condition is not None
            if is_last and entry.condition == none_added(entries[:-1]):
                self._default = outcome
            else:
                self._rules.append((entry.condition or ALWAYS, outcome))

    def _sum(
        self,
        total: Given,
        default: Arm | None,
        names: Mapping[Condition | None, deque[str | None]],
    ) -> bool:
        parts: list[Sequence[Entry]] = []
        while isinstance(added := latest(total), Added):
            parts.append(added.entries)
            total = added.before
        entries = [entry for part in reversed(parts) for entry in part]
        if default and default.condition != none_added(entries):
            return False
        self._remarks += take_comments(total)
        start = formula_of(self._operand(self._name, latest(total), total.node))
        # Points that are always added cannot be rules, so they end one sum and start the next.
        points: list[Entry] = []
        for entry in entries:
            node = entry.given.node
            if entry.condition is not None:
                points.append(entry)
                continue
            if points:
                before = Given(Varying(start, domain=Domain.NUMBER, is_present=True), node)
                so_far = Given(Added(before, points, is_list=False), node)
                name = self._steps.local(f"{self._name}_so_far")
                step = self._steps.define(name, so_far)
                self._values[self._name].append(step)
                start, points = step.formula, []
            self._remarks += take_comments(entry.given)
            term = formula_of(self._operand(self._name, entry.given, node))
            start = term if start == Number(0) else operation(start, Operator.ADD, term)
        if not points:
            self._branches = [Branch(ALWAYS, Outcome(value_of(start), self._line))]
            self.formula = start
            return True
        self.policy, self._start = SUM, value_of(start)
        self._rules = [(own.condition or ALWAYS, self._item(own, names)) for own in points]
        if default:
            assert isinstance(default.then, Given)
            self._default = self._item(Entry(default.condition, default.then), names)
        return True

    # Under `vote` and `closest`.

    def _is_contest(self, choice: Choice) -> bool:
        last = choice.arms[-1].then if choice.arms else None
        return choice.sure and isinstance(last, Given) and bool(self._contest_in(last))

    def _contest_in(self, whole: Given) -> Contest | None:
        found = latest(whole)
        answer = latest(found[0] if isinstance(found, tuple) and found else found)
        return answer.contest if isinstance(answer, Won) else None

    def _contest(self, whole: Given, earlier: Sequence[Arm]) -> None:
        contest, layout = self._contest_in(whole), self._layout
        assert contest
        self.policy, self._classes = contest.policy, contest.classes
        fields = {name: content(self._field(whole, key)) for name, key in layout.outputs.items()}
        is_whole = all(isinstance(own, Won) and own.contest is contest for own in fields.values())
        conditions = [arm.condition for arm in earlier]
        if (
            content(self._field(whole, layout.target)) != Won(contest, 0)
            or not is_whole
            or conditions != ([contest.undecided] if contest.undecided else [])
        ):
            message = f"this no longer ends as a decision under `policy {contest.policy}` does"
            help = "undo that change; add rules as its others are, or in a decision of their own"
            raise Refused(whole.node, message, help)
        for entry in contest.entries:
            self._contender(entry, contest, {name: own.position for name, own in fields.items()})
        for _, default in earlier:
            then = self._then(default, None)
            if isinstance(then, Sequence) or (then is None and contest.policy is not VOTE):
                message = f"under `policy {contest.policy}`, every row gets an answer here"
                node = default.node if isinstance(default, Given) else whole.node
                raise Refused(node, message, "give one class")
            self._default = then
        contest.is_read = True

    def _contender(self, entry: Entry, contest: Contest, outputs: Mapping[str, int]) -> None:
        """A vote is a class, a weight and a name. A score is a class, a name and a similarity."""
        node = entry.given.node
        label, second, third, *_ = fields = content(entry.given)
        label = latest(label)
        if not is_constant(label) or is_blank(label):
            raise Refused(node, "this rule does not give one class", "write it as the others are")
        self._comments += take_comments(entry.given)
        outcome = Outcome(self._value(self._name, label, node), node.lineno)
        outcome = self._with_outputs(outcome, {n: fields[at] for n, at in outputs.items()}, node)
        found: Found
        if contest.policy is VOTE:
            if label not in contest.classes:
                message = f"the module fails on a vote for {quote(label)}"
                raise Refused(node, message, "add that class to `CLASSES`, and to any list of them")
            found = entry.condition or ALWAYS
            outcome = replace(outcome, name=_text(third), weight=whole_weight(second, node))
        elif isinstance(found := content(third), Similarity) and entry.condition is None:
            outcome = replace(outcome, name=_text(second))
        else:
            help = "give a class, a name and `_relative(...)`, outside any `if`"
            raise Refused(node, f"cannot read the rule {shown(node)}", help)
        self._rules.append((found, self._completed(outcome, label)))


def _text(lazy: Meaning) -> str | None:
    found = content(lazy)
    return found if isinstance(found, str) and found else None
