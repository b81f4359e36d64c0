"""The conclusions of a whole rule base: its lets, decisions and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.prolog.reader import rules
from rulebridge.formats.prolog.reader.calls import RESULT
from rulebridge.formats.prolog.reader.goals import Solver
from rulebridge.formats.prolog.reader.program import Entry, Program
from rulebridge.formats.prolog.reader.rules import Firing
from rulebridge.formats.prolog.reader.steps import classes_in, one_domain
from rulebridge.formats.prolog.reader.terms import Compound, Term, Variable
from rulebridge.formats.prolog.reader.unification import Unifier
from rulebridge.formats.prolog.reader.values import (
    CASE,
    PASSED,
    Known,
    Listed,
    Opaque,
    atom,
    constant,
    is_float,
    items,
    operand_of,
)
from rulebridge.formats.prolog.reader.ways import Way
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.expert.meaning import add_rules
from rulebridge.formats.reading.formulas import formula_of, inline, missing, value_of
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import (
    ALL,
    CLOSEST,
    DEFAULT_NAME,
    FIRST,
    NO_NUMBER,
    SUM,
    VOTE,
    Attribute,
    Decision,
    Domain,
    Kind,
    Policy,
    Probability,
    Target,
    Value,
    canonical,
)
from rulebridge.model.formulas import Absent, Reference
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, negation

#: What an output's predicate is given for the rule, where none fires.
_NO_RULE = Compound("", (), 0)
_POLICIES = {
    "by_first/4": FIRST,
    "by_vote/5": VOTE,
    "by_closest/4": CLOSEST,
    "by_sum/5": SUM,
    "by_all/4": ALL,
}


@dataclass
class _Decision:
    """A decision whose rules have been read. They are added once its outputs have been too."""

    step: DecisionDraft
    found: list[Firing]
    domain: Domain


def conclusion(name: Term, predicate: Term) -> tuple[str, str]:
    """The name and the predicate that a conclusion/2 fact has."""
    match predicate:
        case Compound("/", (Compound(functor, ()), 2 | 3 as arity)):
            return atom(name), f"{functor}/{arity}"
    raise Misfit("a conclusion's predicate has 2 or 3 arguments", "write it like burden_of/2")


class Chain:
    """Reads the conclusions in the order of their conclusion/2 facts, as the export runs them."""

    def __init__(self, program: Program, solver: Solver) -> None:
        self._program, self._solver, self._steps = program, solver, solver.steps
        self._draft, self._source = solver.steps.draft, program.source
        self._decisions: dict[str, _Decision] = {}
        #: The decision that the last conclusion was, or was an output of.
        self._last: str | None = None
        self._calls = solver.calls

    def read(self, conclusions: Sequence[tuple[tuple[str, str], Span]]) -> None:
        for (name, predicate), place in conclusions:
            with self._source.at(place):
                if name in self._steps.concluded:
                    raise Misfit(f"{quote(name)} is concluded twice", "rename one")
                entries = self._program.clauses(predicate)
            with self._source.at(entries[0].span if entries else place):
                self._conclude(name, predicate, entries, place)
            self._steps.current = None
        for arguments, place in self._program.facts("logistic/4", lambda *own: own):
            with self._source.at(place):
                self._probability(place, *arguments)
        for own in self._decisions.values():
            found = rules.as_rules(self._source, own.found, own.step.policy, own.domain)
            if own.step.target and own.step.target.is_number:
                found = [replace(rule, label=_shortest(rule.label)) for rule in found]
            add_rules(own.step, self._steps.remarks, own.step.policy, found)

    def _conclude(self, name: str, predicate: str, entries: Sequence[Entry], place: Span) -> None:
        helper, arguments = self._delegation(entries)
        if helper in _POLICIES:
            self._decision(name, _POLICIES[helper], arguments, entries[0].span)
            self._calls.provided[predicate] = lambda own, way: self._direct_call(name, own, way)
        elif helper in ("from_deciding/4", "from_each/4"):
            self._output(name, atom(arguments[0]), atom(arguments[1]), helper == "from_each/4")
        else:
            why = [Variable(PASSED, 1)] if predicate.endswith("/3") else []
            answers = self._calls.answers(predicate, [CASE, RESULT, *why])
            clauses = [entry.span for entry in entries] or [place]
            known = self._steps.of_values(name, answers, clauses)
            self._steps.concluded[name] = replace(known, is_float=True)
            self._last = None

    def _delegation(self, entries: Sequence[Entry]) -> tuple[str | None, Sequence[Term]]:
        """The helper that a predicate only passes its arguments to, and the others it is given."""
        match entries:
            case [Entry(head=Compound(_, own), goals=[Compound() as goal])]:
                are_distinct = all(isinstance(v, Variable) and own.count(v) == 1 for v in own)
                helper = self._program.helper(goal.indicator) or ""
                size = 3 if helper in _POLICIES else 2
                if are_distinct and goal.args[-size:] == own:
                    return helper, goal.args[:-size]
        return None, ()

    def _decision(self, name: str, policy: Policy, arguments: Sequence[Term], place: Span) -> None:
        self._enter(name)
        arity = 4 if policy.is_weighted or policy.is_graded else 3
        functor = atom(arguments[1] if policy is SUM else arguments[0])
        found = rules.firings(self._solver, self._program.clauses(f"{functor}/{arity}"), policy)
        for firing in found:
            with self._source.at(firing.span):
                _check_name(firing, policy, is_last=firing is found[-1])
        start = self._value(f"{name}_start", arguments[0], place) if policy is SUM else None
        step = self._draft.decision(name, place, policy)
        step.remarks += self._steps.remarks.of(place)
        declared = step.target.domain if step.target else None
        domain = rules.domain_of_answers(self._source, found, name, declared)
        answers = rules.answers_of(found)
        if policy is SUM:
            step.start = NO_NUMBER if start is None else _outcome_value(start, Domain.NUMBER)
        if policy is VOTE:
            rules.require_voted(
                self._source,
                found,
                items(arguments[1]),
                "is not among those that by_vote/5 is given",
            )
            step.listed = [as_domain(constant(own), domain) for own in items(arguments[1])]
        elif domain is Domain.NUMBER and not step.target and is_float(answers) is not False:
            step.target = Target(name, (), Kind.NUMBER) if not policy.is_graded else None
        self._decisions[name] = _Decision(step, found, domain)
        self._give(name, domain, answers, policy is ALL)

    def _enter(self, name: str) -> None:
        """Go back into a decision. Calls read since may have used its answer, so forget them."""
        if name in self._decisions and name != self._last:
            self._calls.forget()
        self._steps.current = self._last = name

    def _give(self, name: str, domain: Domain, values: Sequence[Term], is_list: bool) -> None:
        classes = classes_in(values, domain)
        known = Known(Reference(name), domain, classes=classes)
        self._steps.concluded[name] = Listed(name, domain, classes) if is_list else known

    def _value(self, name: str, predicate: Term, place: Span, *before: Term) -> Term | None:
        arguments = [*before, CASE, RESULT]
        answers = self._calls.answers(f"{atom(predicate)}/{len(arguments)}", arguments)
        return self._steps.first_value(name, answers, place)

    def _owner(self, name: str) -> _Decision:
        if name not in self._decisions:
            message = f"{quote(name)} is no decision that has been worked out by now"
            raise Misfit(message, "name a conclusion above this one that a by_ helper gives")
        self._enter(name)
        return self._decisions[name]

    def _output(self, name: str, decision: str, predicate: str, is_list: bool) -> None:
        owner, giver = self._owner(decision), Compound(predicate, (), 0)
        step = owner.step
        if step.policy is SUM or is_list != (step.policy is ALL):
            help = "use from_each/4 on a list, and from_deciding/4 on a class; a sum has no outputs"
            raise Misfit(f"this does not fit the policy of {quote(decision)}", help)
        values = [self._value(f"{name}_part", giver, own.span, own.name) for own in owner.found]
        has_default = any(own.condition == ALWAYS for own in owner.found)
        if not (is_list or has_default) and self._value(name, giver, Span(0, 0), _NO_RULE):
            message = f"{quote(name)} has a value even where no rule of {quote(decision)} fires"
            raise Misfit(message, f"name a rule in each clause of {quote(predicate)}")
        tagged = self._draft.tagged.get(decision)
        outputs = tagged.outputs if isinstance(tagged, Decision) else ()
        declared = next((own.attribute.domain for own in outputs if own.name == name), None)
        present = [own for own in values if own is not None]
        domain = one_domain(present, name, declared)
        for firing, value in zip(owner.found, values, strict=True):
            if value is not None:
                firing.outputs += ((name, _outcome_value(value, domain)),)
        step.outputs[name] = None if domain is declared else Attribute(name, Kind(domain.value))
        self._give(name, domain, present if len(present) == len(values) else [], is_list)
        if not present and not declared and not is_list:
            self._steps.concluded[name] = None

    def _probability(self, place: Span, decision: Term, one: Term, other: Term, odds: Term) -> None:
        owner = self._owner(atom(decision))
        step = owner.step
        if step.probability is not None:
            raise Misfit(f"{quote(step.name)} has two logistic/4 facts", "delete one")
        value = self._value(f"{step.name}_odds", odds, place)
        formula = Absent() if value is None else formula_of(operand_of(value, Domain.NUMBER))
        classes = [as_domain(constant(own), owner.domain) for own in (one, other)]
        step.listed = step.listed or classes
        step.probability = Probability(classes[0], inline(formula))

    def _direct_call(self, name: str, arguments: Sequence[Term], way: Way) -> list[Way]:
        """A call of a decision's own predicate, which gives a number as its rule has it."""
        case, result, why = arguments
        known, owner = self._steps.value(Compound(name, (), 0)), self._decisions[name]
        answers = [own.answer for own in owner.found]
        is_plain = owner.step.policy is SUM or all(
            isinstance(a, Compound | int | float) for a in answers
        )
        if case != CASE or not isinstance(why, Variable) or not is_plain or known is None:
            raise Misfit("cannot read this call of a decision", f"write value(Case, {name}, Value)")
        way = way.binding(why, Opaque("the name of a rule"))
        ways = [way]
        if isinstance(known, Known):
            ways = way.where(negation(missing(known.operand)))
            if known.domain is Domain.NUMBER and owner.step.policy is not SUM:
                known = replace(known, is_float=is_float(answers))
        return Unifier(self._source, owner.found[0].span).unify(result, known, ways[0])


def _check_name(firing: Firing, policy: Policy, is_last: bool) -> None:
    """The helpers tell a rule's outputs, and the default of a sum or a list, by its name."""
    is_default = constant(firing.name) == DEFAULT_NAME
    if is_default and policy.is_collecting and not (is_last and firing.condition == ALWAYS):
        message = f"{quote(DEFAULT_NAME)} is the default only as the last clause, without tests"
        raise Misfit(message, "move it below the others, or rename it")


def _shortest(label: Value) -> Value:
    """`600.0` is spelt `600`."""
    return canonical(label) if isinstance(label, float) else label


def _outcome_value(value: Term, domain: Domain) -> Value:
    """A constant or a formula, as an outcome holds it."""
    return _shortest(value_of(operand_of(value, domain)))
