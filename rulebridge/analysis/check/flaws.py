"""The findings of `check` that logic proves for all possible rows."""

from collections.abc import Iterator
from itertools import combinations

from rulebridge._support.diagnostics import count, quote
from rulebridge.analysis.check.findings import Remark
from rulebridge.analysis.logic import First, Space, Vote, logic_of
from rulebridge.analysis.simplify.sampling import plainly_needed
from rulebridge.analysis.wording import names_text
from rulebridge.model import Like, Model, Policy

_TIES_PER_PAIR = 3


def flaws(model: Model, budget: int) -> Iterator[Remark]:
    space = Space(model)
    space.formula.budget = budget
    if model.policy is Policy.CLOSEST and model.rules:
        yield from _graded(model, space)
        return
    logic, open_questions = logic_of(space, model), []
    if model.default is None:
        yield from _gap(logic)
    needed = plainly_needed(model, space)
    for position in (p for p in range(len(model.rules)) if p not in needed):
        before = space.formula.undecided
        if remark := _dead(logic, position):
            yield remark
        elif space.formula.undecided > before:
            open_questions.append(position)
    if isinstance(logic, Vote):
        yield from _conflicts(logic)
    if space.formula.undecided:
        unsure = f" for {count(len(open_questions), 'rule')} ({names_text(model, open_questions)})"
        yield Remark(
            "undecided",
            ("rule", open_questions[0] if open_questions else 0),
            f"undecided{unsure * bool(open_questions)}: the search for a proof reached its limit",
            "a higher `--effort` searches longer",
            is_note=True,
        )


def _impossible(model: Model, position: int) -> Remark:
    message = f"the condition of {quote(model.names[position])} can never hold"
    return Remark("impossible", ("rule", position), message, "correct it, or delete the rule")


def _graded(model: Model, space: Space) -> Iterator[Remark]:
    for position, rule in enumerate(model.similarities):
        if (
            rule.required is not None
            and space.formula.possible([space.holds(rule.required)]) is False
        ):
            yield _impossible(model, position)
    graded = [p for p, rule in enumerate(model.rules) if isinstance(rule.condition, Like)]
    yield Remark(
        "undecided",
        ("rule", graded[0] if graded else 0),
        "undecided: under `policy closest`, logic cannot tell which rules are needed",
        "required conditions, `expect` lines and counts were checked; `--data` finds unused rules",
        is_note=True,
    )


def _dead(logic: First | Vote, position: int) -> Remark | None:
    formula, model, fires = logic.formula, logic.model, logic.fires[position]
    if formula.possible(logic.matters(position, True)) is not False:
        return None
    if formula.possible([fires]) is False:
        return _impossible(model, position)
    name, at = quote(model.names[position]), ("rule", position)
    others: tuple[int, ...] = ()
    if isinstance(logic, Vote):
        witness, why = logic.space.example([fires]), "its vote never changes the winner"
    elif formula.possible([logic.decides(position)]) is False:
        takers = _takers(logic, position)
        message = f"{name} never decides: all its rows go to {names_text(model, takers)} first"
        help = f"move it above {quote(model.names[takers[0]])}, or delete it"
        return Remark("shadowed", at, message, help, logic.space.example([fires]), takers)
    else:
        why = "its rows would get the same class further down"
        if (witness := logic.space.example([logic.decides(position)])) is not None:
            later = range(position + 1, len(model.rules))
            others = (next((p for p in later if formula.value(logic.fires[p])), later.stop),)
            why += f", such as from {names_text(model, others)}"
    return Remark(
        "redundant",
        at,
        f"deleting {name} changes no answer: {why}",
        "delete it and check again, or mark it `locked` to keep it",
        witness,
        others,
        is_note=model.rules[position].locked,
    )


def _takers(logic: First, position: int) -> tuple[int, ...]:
    """Earlier rules that together take all of a rule's rows: one if that will do."""
    formula, fires = logic.formula, logic.fires
    if formula.solve([fires[position]]):
        for earlier in [p for p in range(position) if formula.value(fires[p])]:
            if formula.possible([fires[position], -fires[earlier]]) is False:
                return (earlier,)
    first = {-fires[earlier]: earlier for earlier in reversed(range(position))}
    return tuple(sorted(first[lit] for lit in formula.needed(list(first), [fires[position]])))


def _gap(logic: First | Vote) -> Iterator[Remark]:
    unanswered = [-fires for fires in logic.fires]
    if (witness := logic.space.example(unanswered)) is not None:
        only = logic.formula.possible([*unanswered, *logic.space.usual]) is False
        yield Remark(
            "gap",
            ("rule", len(logic.fires) - 1),
            "some rows get no answer" + ", if a value is missing or not listed" * only,
            "add a last line like `otherwise refer`",
            witness,
        )


def _conflicts(logic: Vote) -> Iterator[Remark]:
    """A few ties for each two classes, each with a rule that the ones before did not have."""
    model, formula = logic.model, logic.formula
    for pair in combinations(model.target.classes, 2):
        own = [p for p, rule in enumerate(model.rules) if rule.label in pair]
        unnamed = set(own)
        for _ in range(_TIES_PER_PAIR):
            fresh = formula.witness(logic.fires[p] for p in sorted(unnamed))
            if (witness := logic.space.example([*map(logic.leads, pair), fresh])) is None:
                break
            voters = [p for p in own if formula.value(logic.fires[p])]
            camps = {c: [p for p in voters if model.rules[p].label == c] for c in pair}
            sides = (f"{names_text(model, camp)} for {quote(c)}" for c, camp in camps.items())
            last = max(unnamed.intersection(voters))
            yield Remark(
                "conflict",
                ("rule", last),
                f"the votes can tie: {' against '.join(sides)}",
                "a tie goes to the class that is declared first; change a weight to settle it",
                witness,
                tuple(p for p in voters if p != last),
            )
            unnamed.difference_update(voters)
