"""A model that is being imported. A reader adds what it finds, and `finish` types and checks it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import free_name, quote
from rulebridge.formats.reading.branches import Branch, Then, add_branches
from rulebridge.formats.reading.checking import checked, declared_in
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome, comment_lines
from rulebridge.formats.reading.definitions import as_let, as_output
from rulebridge.formats.reading.formulas import (
    Operand,
    constant_in,
    inline,
    map_names,
    negative,
    value_of,
)
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.scopes import Scopes
from rulebridge.formats.reading.source import Place, Source
from rulebridge.language.binder import MAX_STEPS
from rulebridge.model import (
    FIRST,
    NO_NUMBER,
    SUM,
    Attribute,
    Condition,
    Decision,
    Domain,
    Inline,
    Kind,
    Let,
    Model,
    OneOf,
    Policy,
    Step,
    Target,
    Value,
    domain_of,
)
from rulebridge.model.derived import written_names
from rulebridge.model.formulas import (
    Absent,
    Choice,
    Formula,
    Number,
    Operation,
    Operator,
    Reference,
)
from rulebridge.model.tidy import ALWAYS, NEVER, complement, tidy


class Local(str):
    """The name of a step, in a language where a column or another step may have that name too.

    It equals only itself. In the end it is spelt as it is, or with a number if that is taken.
    """

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    __hash__ = object.__hash__


class Draft(DecisionDraft):
    """The whole file. The reader of a single decision adds its rules to the draft itself."""

    def __init__(self, source: Source) -> None:
        super().__init__(Columns(source), "class", None)
        #: The file's own opening and closing comments.
        self.header: list[str] = []
        self.footer: list[str] = []
        #: What tags say of each step, by its name.
        self.tagged: dict[str, Step] = {}
        self._steps: dict[str, DecisionDraft] = {}
        #: The steps that become `let` lines if they can.
        self._defined: set[DecisionDraft] = set()
        #: The steps that the file itself holds as `let` lines.
        self._lets: dict[DecisionDraft, Let] = {}

    def declare(self, comments: Iterable[tuple[Place, str]]) -> None:
        """Read the tags that hold rule text, such as `@attribute`, among some comment lines."""
        declared = declared_in(self.source, comments)
        self.columns.declared |= declared.attribute
        self.take(declared)
        for step in (*declared.steps, declared.main):
            if isinstance(step, Let) or step.target.classes or step.target.is_number:
                self.tagged[step.name] = step

    def decision(self, name: str, place: Place, policy: Policy = FIRST) -> DecisionDraft:
        """Open one of several steps. The others may use its name, before or after this."""
        if name in self._steps:
            raise self.source.error(place, f"{quote(name)} is defined twice", "rename one")
        if len(self._steps) >= MAX_STEPS:
            message = f"as rules, this would have more than {MAX_STEPS:,} steps"
            raise self.source.error(place, message, "split the file")
        step = self._steps[name] = DecisionDraft(self.columns, name, place, policy)
        tagged = self.tagged.get(str(name))
        if isinstance(tagged, Let):
            step.remarks += tagged.comments
        elif tagged is not None:
            step.take(tagged)
            step.remarks += tagged.remarks
        return step

    def define(
        self,
        name: str,
        meaning: Operand | Truth | list[Branch],
        place: Place,
        comments: Sequence[str] = (),
    ) -> Operand:
        """Make a step of an expression: a `let`, a sum or a list of rules. Return what to use.

        A `Local` that is only another name, or a constant that no `let` can hold, needs no step.
        """
        if isinstance(name, Local) and isinstance(meaning, Reference | Absent | str | bool):
            return meaning
        step = self.decision(name, place)
        step.remarks += comments
        if not isinstance(self.tagged.get(str(name)), Decision):
            self._defined.add(step)
        outcome = Outcome(NO_NUMBER, place)
        if isinstance(meaning, list):
            add_branches(step, meaning)
        elif isinstance(meaning, Operation) and (terms := _points(meaning)):
            step.policy, step.start = SUM, value_of(terms[0])
            for condition, points in terms[1]:
                step.rule(condition, replace(outcome, label=value_of(points)))
        else:
            add_branches(step, [Branch(ALWAYS, self.giving(meaning, outcome))])
        if not step.outcomes:
            step.default(outcome)
        if step.target is None and not step.has_rules and step in self._defined:
            label = step.outcomes[0].label
            step.target = Target(name, (), Kind.NUMBER) if _is_number(label) else None
        return Reference(name)

    def let(self, let: Let, place: Place) -> None:
        """Add a `let` that the file holds as rule text. It stays as it is written."""
        step = self.decision(let.name, place)
        step.is_rule_text, self._lets[step] = True, let
        if isinstance(let.definition, Condition):
            step.target = Target(let.name, (True, False))
            step.rule(let.definition, Outcome(True, place))
        else:
            step.default(Outcome(inline(let.definition), place))

    def giving(self, meaning: Operand | Truth, outcome: Outcome) -> Then:
        """What a branch leads to if it answers with this. `outcome` has all but the label."""

        def branch(condition: Condition, own: Operand) -> Branch:
            return Branch(condition, self.giving(own, outcome))

        if isinstance(meaning, Truth):
            true, false = tidy(meaning.true), tidy(meaning.false)
            is_certain = false == tidy(complement(true))
            sides = [branch(true, True), branch(ALWAYS if is_certain else false, False)]
            return [side for side in sides if side.condition != NEVER]
        if isinstance(meaning, Choice):
            return [*(branch(*case) for case in meaning.cases), branch(ALWAYS, meaning.otherwise)]
        if isinstance(meaning, Reference) and (classes := self._classes_of(meaning.attribute)):
            return [branch(OneOf(meaning.attribute, (label,)), label) for label in classes]
        if isinstance(meaning, Absent) or meaning == "":
            return None
        return replace(outcome, label=value_of(meaning))

    def _classes_of(self, name: str) -> tuple[Value, ...]:
        """Those of an earlier step, unless it gives numbers, formulas or a list."""
        step = self._steps.get(name)
        if step is None or step.policy.is_collecting:
            return ()
        classes = step.classes()
        return () if any(isinstance(c, Inline) or _is_number(c) for c in classes) else classes

    def finish(
        self,
        policy: Policy = FIRST,
        target: str | None = None,
        classes: Sequence[Value] = (),
    ) -> Model:
        """The model whose main decision has the rules that were added to the draft itself.

        `target` and `classes` are what the code itself says. They overrule a declaration.
        """
        self.policy, self.listed = policy, classes
        self.name = target or (self.target.name if self.target else "class")
        if self.name in self._steps:
            self.name = Local(self.name)
        self._steps[self.name] = self
        return self.finish_at(self.name)

    def finish_at(self, main: str) -> Model:
        """The model with this step as its main decision, unless the user's target names another."""
        last, wanted = self._steps[main], self.source.target
        named = [step for step in self._steps.values() if str(step.name) == wanted]
        chosen = last if last in named or not named else named[-1]
        for step in self._steps.values():
            step.close()
            if wanted in step.outputs:
                message = f"{quote(wanted)} is an output of the decision {quote(step.name)}"
                raise self.source.error(step.place, message, "name the decision as the target")
        if len(self._steps) > 1 or any(isinstance(name, Inline) for name in _uses(last)):
            self._name_choices()
            self._spell_names(chosen, wanted or str(chosen.name))
        else:
            last.name = wanted or str(last.name)
        model = self._model(chosen)
        return model if chosen is last else model.pruned

    def _name_choices(self) -> None:
        """Rule text has no choice inside a formula, so each becomes a step."""
        names: dict[Choice, Local] = {}
        waiting = list(self._steps.values())

        def change(name: str, place: Place) -> str:
            def named(part: Reference | Choice) -> str:
                if isinstance(part, Choice) and part not in names:
                    names[part] = Local(f"{step.name}_part")
                    self.define(names[part], part, place)
                    waiting.append(self._steps[names[part]])
                return names[part] if isinstance(part, Choice) else part.attribute

            return _with_names(name, named) if isinstance(name, Inline) else name

        while waiting:
            step = waiting.pop(0)
            step.rename(change)

    def _spell_names(self, main: DecisionDraft, target: str) -> None:
        """Give each step a plain name that hides no column, and the main one the name `target`."""
        steps = list(self._steps.values())
        given = {name for step in steps for name in (step.name, *step.outputs)}
        read = {
            step: {n for n in written_names(tuple(_uses(step))) if n not in given or n == step.name}
            for step in steps
        }
        readers = Counter(name for names in read.values() for name in names)
        taken = given - {main.name}

        def free_for(step: DecisionDraft, wish: str) -> str:
            """A decision may have the name of a column that no other step reads."""
            is_formula = step in self._defined and not step.has_rules
            may_hide = step is main or not (is_formula or _may_copy(step))
            if may_hide and wish not in taken and readers[wish] == (wish in read[step]):
                return wish
            return free_name(wish, {*taken, *readers, *self.columns.all_known()})

        spelt = {main.name: free_for(main, target)}
        if spelt[main.name] != target:
            message = f"the target is called {quote(spelt[main.name])}, as {quote(target)} is taken"
            self.source.note(main.place, message)
        taken.add(spelt[main.name])
        for step in steps:
            if isinstance(step.name, Local) and step is not main:
                spelt[step.name] = free_for(step, str(step.name))
                taken.add(spelt[step.name])

        def plain(name: str) -> str:
            return name if name in read[step] else spelt.get(name, name)

        def change(name: str, _: Place) -> str:
            if not isinstance(name, Inline):
                return plain(name)
            return _with_names(name, lambda part: plain(_name_in(part)))

        for step in steps:
            step.rename(change)
            step.name = spelt.get(step.name, step.name)
            if step.name in read[step] or step.name in self.columns.declared:
                self._defined.discard(step)

    def _model(self, main: DecisionDraft) -> Model:
        steps = [*(step for step in self._steps.values() if step is not main), main]
        scopes = Scopes(self.columns, steps)
        taken = {*scopes.columns, *(name for own in steps for name in (own.name, *own.outputs))}
        constants = {step.name for step in steps if step.is_constant}
        built: list[Step] = []
        places: dict[int, Place] = {}
        for step in steps:
            scope = scopes.of(step)
            decision = step.built(scopes.gives(step), scope, constants - {step.name})
            let = as_let(decision, scope) if step in self._defined else self._lets.get(step)
            if let and step is not main:
                built.append(let)
                places[id(let)] = step.place
                continue
            if not (decision.target.classes or decision.target.is_number):
                if step is main:
                    raise self._cannot_be_main(step, decision.gives[0])
                decision = as_output(decision, taken)
            built.append(decision)
            heads = (decision.target, decision.start, decision.probability, *decision.outputs)
            places |= {id(head): step.place for head in heads}
            for outcome, found in zip(decision.outcomes, step.outcomes, strict=True):
                places[id(outcome)] = found.place
        self._note_unused_tags()
        assert isinstance(built[-1], Decision)
        model = Model.of(
            built[-1],
            attributes=tuple(scopes.columns.values()),
            steps=tuple(built[:-1]),
            header=comment_lines(self.header),
            footer=comment_lines(self.footer),
        )
        return checked(self.source, model, places)

    def _cannot_be_main(self, step: DecisionDraft, gives: Attribute) -> Exception:
        copies = (own for own in step.outcomes if isinstance(own.label, Inline))
        what = "a date" if gives.domain is Domain.DATE else f"the {gives.domain} of a column"
        return self.source.error(
            next((own.place for own in copies), step.place),
            f"this answers with {what}, and the answer of rules is a fixed class or a number",
            "write the classes out, or name another decision as the target",
        )

    def _note_unused_tags(self) -> None:
        if self in self._steps.values():
            return
        found = set(map(str, self._steps))
        for name, step in self.tagged.items():
            if isinstance(step, Decision) and name not in found:
                self.source.note(None, f"the tags of {quote(name)} are left out, as it has no code")


def _uses(step: DecisionDraft) -> Iterator[str]:
    yield from (test.attribute for test, _, _ in step.tests())
    yield from (value for _, value, _ in step.values() if isinstance(value, Inline))


def _may_copy(step: DecisionDraft) -> bool:
    """Whether its answers may turn out to be copied text or dates, which only an output holds."""
    labels = [outcome.label for outcome in step.outcomes]
    is_number = step.policy is SUM or (step.target and step.target.is_number)
    has_formula = any(isinstance(label, Inline) for label in labels)
    return has_formula and not (is_number or any(map(_is_number, labels)))


def _with_names(name: Inline, change: Callable[[Reference | Choice], str]) -> Inline:
    """It keeps its spelling unless a name changes."""
    definition = map_names(name.definition, change)
    return name if definition == name.definition else inline(definition)


def _name_in(part: Reference | Choice) -> str:
    assert isinstance(part, Reference)
    return part.attribute


def _is_number(value: Value) -> bool:
    return domain_of(value) is Domain.NUMBER


def _points(total: Operation) -> tuple[Formula, list[tuple[Condition, Formula]]] | None:
    """The start and the rules of a sum, if each term after the first is some points or else 0."""
    rules: list[tuple[Condition, Formula]] = []
    rest: Formula = total
    while isinstance(rest, Operation) and rest.operator in (Operator.ADD, Operator.SUBTRACT):
        terms = [_term(own, rest.operator) for own in rest.operands[1:]]
        if None in terms:
            break
        rules[:0] = filter(None, terms)
        rest = rest.operands[0]
    if first := _term(rest, Operator.ADD):
        rest, rules = Number(0), [first, *rules]
    return (rest, rules) if rules else None


def _term(term: Formula, sign: Operator) -> tuple[Condition, Formula] | None:
    match term:
        case Choice(((condition, points),), otherwise) if constant_in(otherwise) == 0:
            return condition, points if sign is Operator.ADD else negative(points)
    return None
