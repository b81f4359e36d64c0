"""The left side of a production, as each way in which it can match."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.comparisons import all_true, any_true, has, same
from rulebridge.formats.clips.reader.expressions import evaluate, named_constant, truth_of
from rulebridge.formats.clips.reader.forms import (
    Atom,
    Form,
    Item,
    String,
    at,
    is_global,
    is_variable,
    slots_in,
)
from rulebridge.formats.clips.reader.productions import addressed, grouped
from rulebridge.formats.clips.reader.scope import Fact, Scope
from rulebridge.formats.clips.reader.values import (
    Datum,
    Held,
    Multifield,
    Token,
    Unread,
    is_same,
    spread,
)
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model.tidy import NEVER, complement, either


def matches(scope: Scope, elements: Sequence[Item]) -> list[Scope]:
    """Give a scope for each activation that one case may have."""
    scopes = [scope]
    for address, element in addressed(elements):
        with at(element):
            scopes = [own for each in scopes for own in _element(each, address, element)]
    return scopes


def _where(scope: Scope, truth: Truth) -> list[Scope]:
    return [] if truth.true == NEVER else [scope.assuming(truth.true)]


def _element(scope: Scope, address: str | None, element: Form) -> Iterable[Scope]:
    scope.reading.budget.spend(element)
    match element:
        case ["test", Form() as expression]:
            # A rule whose test always fails is still a rule.
            return [scope.assuming(truth_of(scope, expression).true)]
        case ["and" | "logical", _, *_]:
            return matches(scope, element[1:])
        case ["or", _, *_]:
            return [own for branch in grouped(element[1:]) for own in matches(scope, branch)]
        case ["not", ["test", Form() as expression]]:
            return _where(scope, ~truth_of(scope, expression))
        case ["not", Form()] | ["exists", _, *_]:
            found = matches(replace(scope, given=(), waits=(), is_counted=False), element[1:])
            scope.visit.reads += (wait for own in found for wait in own.waits)
            there = either(own.condition for own in found)
            truth = Truth(there, complement(there))
            return _where(scope, truth if element.head == "exists" else ~truth)
        case ["test" | "and" | "logical" | "or" | "not" | "exists" | "forall", *_]:
            help = "write patterns and tests, and join them with and, or, not and exists"
            raise Misfit(f"cannot read this {quote(element.head)}", help)
        case ["case", *slots]:
            return _case(scope, address, slots_in(slots))
    return _facts(scope, address, element)


def _case(scope: Scope, address: str | None, slots: dict[str, list[Item]]) -> Iterable[Scope]:
    if scope.has_case or not scope.is_counted:
        help = "rules decide each case alone, so put all its slots in one pattern"
        raise Misfit("this pattern can match another case", help)
    named = slots.get("id", ["?"])[0]
    scope.visit.ties.add(named if is_variable(named) and named != "?" else object())
    scopes = [replace(_addressed(scope, address, Token.CASE), has_case=True)]
    for slot, constraint in slots.items():
        value = scope.reading.slot(scope, slot)
        scopes = [own for each in scopes for own in _slot(each, constraint, value)]
    return scopes


def _addressed(scope: Scope, address: str | None, fact: Token) -> Scope:
    if address is None:
        return scope
    if address in scope.variables:
        raise Misfit(f"{quote(address)} is bound twice", "put this pattern before the other use")
    return replace(scope, variables=scope.variables | {address: fact})


def _facts(scope: Scope, address: str | None, pattern: Form) -> Iterator[Scope]:
    reading = scope.reading
    relation = reading.survey.relation(pattern)
    if f"deftemplate {pattern.head}" in reading.program.constructs:
        slots = slots_in(pattern[1:])
    else:
        slots = {"": pattern[len(relation.split(" ")) :]}
    facts = [fact for fact in reading.facts(scope, relation) if _may_match(slots, fact)]
    for fact in facts:
        reading.budget.spend(pattern)
        if unknown := slots.keys() - fact.fields.keys():
            message = f"the template {quote(relation)} has no slot {quote(min(unknown))}"
            raise Misfit(message, "check its name")
        fields = fact.fields
        if fact.origin is not None:
            scope.need(f"deffacts {fact.origin[1]}")
            if len(facts) == 1:
                fields = _with_names(scope, relation, fact, slots)
        waits = (*scope.waits, (f"({relation} ...)", fact.timing))
        scopes = [replace(_addressed(scope, address, Token.FACT), waits=waits)]
        for slot, constraint in slots.items():
            scopes = [own for each in scopes for own in _slot(each, constraint, fields[slot])]
        if scopes and fact.tie is not None:
            scope.visit.ties.add(_tie(fact, slots))
        yield from (own.assuming(fact.condition) for own in scopes)


def _pairs(slots: dict[str, list[Item]], fact: Fact) -> Iterator[tuple[list[Item], Datum]]:
    """Each constraint with its value, as far as no `$?` comes before it."""
    for slot, items in slots.items():
        value = fact.fields.get(slot, Token.NOTHING)
        values = value.items if isinstance(value, Multifield) else (value,)
        for constraint, own in zip(_constraints(items), values, strict=False):
            if _is_multi(constraint):
                break
            yield constraint, own


def _may_match(slots: dict[str, list[Item]], fact: Fact) -> bool:
    return not any(
        isinstance(value, Atom) and not is_same(constraint[0], value)
        for constraint, value in _pairs(slots, fact)
        if len(constraint) == 1 and not is_variable(constraint[0])
    )


def _tie(fact: Fact, slots: dict[str, list[Item]]) -> object:
    """The variable that has the id of a fact's case. Any other object ties it to nothing."""
    if fact.tie is not Token.ID:
        return fact.tie
    named = (own[0] for own, value in _pairs(slots, fact) if value is Token.ID)
    return next((own for own in named if is_variable(own) and own != "?"), object())


def _with_names(
    scope: Scope, relation: str, fact: Fact, slots: dict[str, list[Item]]
) -> dict[str, Datum]:
    """The fields of a threshold such as `(limit min-age 18)`, with a `let` for each number."""
    origin = fact.origin
    assert origin is not None
    values = spread(fact.fields.values())
    words = [own.text if isinstance(own, String) else own for own in values if own != "nil"]
    labels = [own for own in words if isinstance(own, str) and own]
    is_alone = sum(isinstance(own, int | float) for own in values) == 1

    def named(slot: str, value: Datum) -> Datum:
        parts = labels if is_alone and labels else [*labels, slot]
        name = "-".join(filter(None, parts))
        if not set(name) & {"-", "_"}:
            name = "-".join(filter(None, [relation, name]))
        return named_constant(scope, name, value, origin)

    fields = dict(fact.fields)
    for slot in (own for own in slots if any(map(is_variable, slots[own]))):
        if not isinstance(value := fields[slot], Multifield):
            fields[slot] = named(slot, value)
        elif is_alone:
            fields[slot] = Multifield(tuple(named(slot, own) for own in value.items))
    return fields


def _constraints(items: Sequence[Item]) -> list[list[Item]]:
    """Split the items of a pattern into one constraint for each field."""
    constraints: list[list[Item]] = []
    for item in items:
        before = constraints[-1][-1] if constraints else None
        is_joined = before in ("&", "|", "~") or (before in (":", "=") and isinstance(item, Form))
        if is_joined or (constraints and item in ("&", "|")):
            constraints[-1].append(item)
        else:
            constraints.append([item])
    return constraints


def _is_multi(constraint: Sequence[Item]) -> bool:
    return isinstance(constraint[0], str) and constraint[0].startswith("$?")


def _slot(scope: Scope, items: Sequence[Item], value: Datum) -> Iterable[Scope]:
    constraints = _constraints(items)
    if isinstance(value, Multifield):
        return _fields(scope, constraints, value.items)
    if len(constraints) != 1:
        raise Misfit("this slot holds one value", "join the tests on it with & and |")
    return _field(scope, constraints[0], value)


def _fields(
    scope: Scope, constraints: Sequence[list[Item]], values: Sequence[Datum]
) -> Iterator[Scope]:
    scope.reading.budget.spend(scope.visit.construct)
    if len(values) == 1 and isinstance(values[0], Held) and values[0].is_list:
        yield from _list(scope, constraints, values[0])
    elif not constraints:
        yield from [] if values else [scope]
    elif _is_multi(constraints[0]):
        for size in range(len(values) + 1) if constraints[1:] else [len(values)]:
            for own in _field(scope, constraints[0], Multifield(tuple(values[:size]))):
                yield from _fields(own, constraints[1:], values[size:])
    elif values:
        for own in _field(scope, constraints[0], values[0]):
            yield from _fields(own, constraints[1:], values[1:])


def _list(scope: Scope, constraints: Sequence[list[Item]], items: Held) -> list[Scope]:
    """Match the list that a decision gives: all of it, or one item anywhere in it."""
    match constraints:
        case [whole] if _is_multi(whole):
            return _field(scope, whole, items)
        case [["$?"], [String() as item], ["$?"]]:
            scope.visit.may_repeat = True
            return _where(scope, has(scope, items, item))
    raise Misfit("cannot read this pattern for a list", "bind the list with $?, and use `has`")


def _field(scope: Scope, items: Sequence[Item], value: Datum) -> list[Scope]:
    match items:
        # A variable at the start stands apart: `?x&a|b` is `?x&(a|b)`.
        case [str(first)] | [str(first), "&", _, *_] if is_variable(first) and not is_global(first):
            variable, items = first.lstrip("$"), items[2:]
            if variable in scope.variables:
                earlier = scope.variables[variable]
                scope.visit.is_current |= earlier is value is Token.CASE
                scopes = _where(scope, same(scope, value, earlier))
                return [own for each in scopes for own in _tested(each, items, value)]
            if variable != "?":
                scope = replace(scope, variables=scope.variables | {variable: value})
    return _tested(scope, items, value)


def _tested(scope: Scope, items: Sequence[Item], value: Datum) -> list[Scope]:
    if not items or (scope.is_aside and isinstance(value, Unread)):
        return [scope]
    if "|" not in items and isinstance(value, Held) and _hides_tests(_split(items, "&")):
        message = "CLIPS can misjudge a pattern that joins a constant and other tests with &"
        raise Misfit(message, "write the constant alone")
    choices: list[Truth] = []
    for choice in _split(items, "|"):
        inner = scope.assuming(choices[-1].false) if choices else scope
        terms: list[Truth] = []
        for term in _split(choice, "&"):
            inner = inner.assuming(terms[-1].true) if terms else inner
            terms.append(_term(inner, term, value))
        choices.append(all_true(terms))
    return _where(scope, any_true(choices))


def _hides_tests(terms: Sequence[list[Item]]) -> bool:
    """In 6.30 and 6.40, `"a"&"a"` and `nil&:(stringp ?x)` go wrong. `~nil&"a"` does not."""
    sizes = sorted(map(len, terms))
    is_guarded = sizes == [1, 2] and ["~", "nil"] in terms and ["nil"] not in terms
    has_constant = any(len(own) == 1 and not is_variable(own[0]) for own in terms)
    return len(sizes) > 1 and has_constant and not is_guarded


def _term(scope: Scope, items: Sequence[Item], value: Datum) -> Truth:
    match items:
        case ["~", first, *rest] if first != "~":
            return ~_term(scope, [first, *rest], value)
        case [":", Form() as expression]:
            return truth_of(scope, expression)
        case ["=", Form() as other]:
            return same(scope, value, evaluate(scope, other))
        case [other] if not isinstance(other, Form) and other != "~" and not is_global(other):
            return same(scope, value, evaluate(scope, other))
    help = "write constants, variables or :(TEST), each perhaps after ~, and join them with & and |"
    raise Misfit("cannot read the test on this slot", help)


def _split(items: Sequence[Item], connective: str) -> list[list[Item]]:
    runs: list[list[Item]] = [[]]
    for item in items:
        if item == connective:
            runs.append([])
        else:
            runs[-1].append(item)
    return runs
