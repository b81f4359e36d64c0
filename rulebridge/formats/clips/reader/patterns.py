"""The left side of a production, as each way in which it can match."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.comparisons import all_true, any_true, has, same
from rulebridge.formats.clips.reader.expressions import evaluate, named_constant, truth_of
from rulebridge.formats.clips.reader.forms import Form, Item, at, is_global, is_variable, words_in
from rulebridge.formats.clips.reader.productions import addressed
from rulebridge.formats.clips.reader.scope import Fact, Fields, Scope
from rulebridge.formats.clips.reader.values import Datum, Held, Token, spread
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model.tidy import NEVER, complement, either

#: The constraints of a pattern, by slot.
Slots = dict[str, list[Item]]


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
    scope.reading.budget.spend(element.span)
    if address is not None:
        if address in scope.variables:
            raise Misfit(f"{quote(address)} is bound twice", "put this pattern first")
        fact = Token.CASE if element.head == "case" else Token.OTHER
        scope = replace(scope, variables=scope.variables | {address: fact})
    match element:
        case ["test", Form() as expression]:
            # A rule whose test always fails is still a rule.
            return [scope.assuming(truth_of(scope, expression).true)]
        case ["not", ["test", Form() as expression]]:
            return [scope.assuming(truth_of(scope, expression).false)]
        case ["and" | "logical", _, *_]:
            return matches(scope, element[1:])
        case ["or", _, *_]:
            return [own for branch in addressed(element[1:]) for own in _element(scope, *branch)]
        case ["not", Form()] | ["exists", _, *_]:
            found = matches(replace(scope, given=(), waits=(), has_case=True), element[1:])
            scope.visit.reads += (wait for own in found for wait in own.waits)
            there = either(own.condition for own in found)
            return [scope.assuming(there if element.head == "exists" else complement(there))]
        case ["test" | "and" | "logical" | "or" | "not" | "exists" | "forall", *_]:
            help = "write patterns and tests, and join them with and, or, not and exists"
            raise Misfit(f"cannot read this {quote(element.head)}", help)
    slots = scope.reading.program.slots_of(element)
    return _case(scope, slots) if element.head == "case" else _facts(scope, element, slots)


def _case(scope: Scope, slots: Slots) -> list[Scope]:
    if scope.has_case:
        help = "rules decide each case alone, so put all its slots in one pattern"
        raise Misfit("this pattern can match another case", help)
    scope.visit.ties.add(_tie(slots.get("id", [])))
    fields = {slot: spread([scope.reading.slot(scope, slot)]) for slot in slots}
    for slot, items in slots.items():
        if len(_constraints(items)) != 1 and not scope.reading.slots.all[slot].is_multi:
            raise Misfit(f"the slot {quote(slot)} holds one value", "join its tests with & and |")
    return _slots(replace(scope, has_case=True), slots, fields)


def _facts(scope: Scope, pattern: Form, slots: Slots) -> Iterator[Scope]:
    relation = scope.reading.program.relation(pattern)
    for fact in scope.reading.facts(relation):
        if unknown := slots.keys() - fact.fields.keys():
            message = f"the template {quote(relation)} has no slot {quote(min(unknown))}"
            raise Misfit(message, "check its name")
        waiting = replace(scope, waits=(*scope.waits, (f"({relation} ...)", fact.timing)))
        found = _slots(waiting.folding() if fact.origin else waiting, slots, fact.fields)
        if found and fact.origin:
            scope.reading.needed.add(f"deffacts {fact.origin[1]}")
            found = _slots(waiting, slots, _with_names(scope, relation, fact, fact.origin, slots))
        if found and fact.tie is Token.ID:
            holders = [name for name, value in found[0].variables.items() if value is Token.ID]
            written = [item for items in slots.values() for item in items if item in holders]
            scope.visit.ties.add(_tie(written))
        elif found and fact.tie:
            scope.visit.ties.add(Token.CASE if fact.tie is Token.CASE else object())
        yield from (own.assuming(fact.condition) for own in found)


def _tie(items: Sequence[Item]) -> object:
    """The variable that has the id of a pattern's case. Any other object ties it to nothing."""
    return items[0] if items and is_variable(items[0]) and items[0] != "?" else object()


def _with_names(scope: Scope, relation: str, fact: Fact, origin: Form, slots: Slots) -> Fields:
    """The fields of a threshold such as `(limit min-age 18)`, with a `let` for each number."""
    words, fields = words_in(spread(fact.fields.values())), dict(fact.fields)
    for slot in (own for own in slots if any(map(is_variable, slots[own]))):
        parts = [*words, slot] if slot not in ("", "value", "amount") else words
        name = "-".join(parts)
        name = name if set(name) & {"-", "_"} else "-".join([relation, *parts])
        fields[slot] = [named_constant(scope, name, own, origin) for own in fields[slot]]
    return fields


def _slots(scope: Scope, slots: Slots, fields: Fields) -> list[Scope]:
    scopes = [scope]
    for slot, items in slots.items():
        constraints = _constraints(items)
        scopes = [own for each in scopes for own in _fields(each, constraints, fields[slot])]
    return scopes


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


def _fields(scope: Scope, constraints: Sequence[list[Item]], values: list[Datum]) -> list[Scope]:
    scope.reading.budget.spend(scope.visit.construct.span)
    is_multi = bool(constraints) and str(constraints[0][0]).startswith("$?")
    match values, constraints:
        case [Held(is_list=True) as items], [whole] if is_multi:
            return _field(scope, whole, items)
        case [Held(is_list=True) as items], [["$?"], [item], ["$?"]]:
            scope.visit.may_repeat = True
            return _where(scope, has(scope, items, evaluate(scope, item), strictly=True))
        case [Held(is_list=True)], _:
            raise Misfit("cannot read this pattern for a list", "bind it with $?, and use `has`")
        case _, [first, *rest]:
            splits: list[tuple[Datum, int]] = [(values[0], 1)] if values else []
            if is_multi:
                sizes = range(len(values) + 1) if rest else [len(values)]
                splits = [(values[:size], size) for size in sizes]
            heads = [(own, size) for value, size in splits for own in _field(scope, first, value)]
            return [own for head, size in heads for own in _fields(head, rest, values[size:])]
    return [] if values else [scope]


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
    if not items:
        return [scope]
    if "|" not in items and isinstance(value, Held) and _hides_tests(_split(items, "&")):
        message = "CLIPS can misjudge a pattern that joins a constant and other tests with &"
        raise Misfit(message, "write the constant alone")
    choices: list[Truth] = []
    for choice in _split(items, "|"):
        inner = scope.assuming(choices[-1].false) if choices else scope
        terms = []
        for term in _split(choice, "&"):
            terms.append(_term(inner, term, value))
            inner = inner.assuming(terms[-1].true)
        choices.append(all_true(terms))
    return _where(scope, any_true(choices))


def _hides_tests(terms: Sequence[Sequence[Item]]) -> bool:
    """In 6.30 and 6.40, `"a"&"a"` and `nil&:(stringp ?x)` go wrong. `~nil&"a"` does not."""
    is_guarded = len(terms) == 2 and ["~", "nil"] in terms and ["nil"] not in terms
    has_constant = any(len(own) == 1 and not is_variable(own[0]) for own in terms)
    return len(terms) > 1 and has_constant and not is_guarded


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


def _split(items: Sequence[Item], connective: str) -> list[Sequence[Item]]:
    cuts = [position for position, item in enumerate(items) if item == connective]
    return [items[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(items)], strict=True)]
