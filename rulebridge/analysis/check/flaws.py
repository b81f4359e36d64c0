"""The findings of `check` that logic proves for all possible rows."""

from collections.abc import Iterator
from itertools import combinations

from rulebridge._support.diagnostics import count, quote
from rulebridge.analysis.check.findings import Remark
from rulebridge.analysis.logic import ListLogic, Logic, Space, VoteLogic, logic_of
from rulebridge.analysis.logic.boxes import Boxes
from rulebridge.analysis.logic.trials import Trials
from rulebridge.analysis.wording import names_text
from rulebridge.model import Like, Model
from rulebridge.model.tidy import NEVER

_TIES_PER_PAIR = 3


def flaws(model: Model, budget: int) -> Iterator[Remark]:
    space = Space(model)
    space.circuit.budget = budget
    if model.policy.is_graded and model.rules:
        yield from _graded(model, space)
        return
    logic, open_questions = logic_of(space, model), []
    if model.default is None:
        yield from _gap(logic)
    trials = Trials(Boxes(space), model)
    for position in range(len(model.rules)):
        if trials.harms(position, NEVER):
            continue
        before = space.circuit.undecided
        if remark := _dead(logic, position):
            yield remark
        elif space.circuit.undecided > before:
            open_questions.append(position)
    if isinstance(logic, VoteLogic):
        yield from _conflicts(logic)
    if space.circuit.undecided:
        unsure = ""
        if open_questions:
            names = names_text(model, open_questions)
            unsure = f" for {count(len(open_questions), 'rule')} ({names})"
        yield Remark(
            "undecided",
            ("rule", open_questions[0] if open_questions else 0),
            f"undecided{unsure}: the search for a proof reached its limit",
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
            and space.circuit.possible([space.holds(rule.required)]) is False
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


def _dead(logic: Logic, position: int) -> Remark | None:
    circuit, model, fires = logic.circuit, logic.model, logic.fires[position]
    if circuit.possible(logic.matters(position, True)) is not False:
        return None
    if circuit.possible([fires]) is False:
        return _impossible(model, position)
    name, at = quote(model.names[position]), ("rule", position)
    others: tuple[int, ...] = ()
    if not isinstance(logic, ListLogic):
        witness, why = logic.space.example([fires]), "its rows get the same class without it"
        if model.policy.is_weighted:
            why = "its vote never changes the winner"
    elif circuit.possible([logic.decides(position)]) is False:
        takers = _shadowing_rules(logic, position)
        message = f"{name} never decides: all its rows go to {names_text(model, takers)} first"
        help = f"move it above {quote(model.names[takers[0]])}, or delete it"
        return Remark("shadowed", at, message, help, logic.space.example([fires]), takers)
    else:
        why = "its rows would get the same class further down"
        if (witness := logic.space.example([logic.decides(position)])) is not None:
            later = range(position + 1, len(model.rules))
            others = (next((p for p in later if circuit.value(logic.fires[p])), later.stop),)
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


def _shadowing_rules(logic: ListLogic, position: int) -> tuple[int, ...]:
    """Find earlier rules that together take all of a rule's rows. A single one is preferred."""
    circuit, fires = logic.circuit, logic.fires
    if circuit.solve([fires[position]]):
        for earlier in [p for p in range(position) if circuit.value(fires[p])]:
            if circuit.possible([fires[position], -fires[earlier]]) is False:
                return (earlier,)
    first = {-fires[earlier]: earlier for earlier in reversed(range(position))}
    return tuple(sorted(first[lit] for lit in circuit.needed(list(first), [fires[position]])))


def _gap(logic: Logic) -> Iterator[Remark]:
    unanswered = [-fires for fires in logic.fires]
    if (witness := logic.space.example(unanswered)) is not None:
        only = logic.circuit.possible([*unanswered, *logic.space.usual]) is False
        yield Remark(
            "gap",
            ("rule", len(logic.fires) - 1),
            "some rows get no answer" + (", if a value is missing or not listed" if only else ""),
            "add a last line like `otherwise refer`",
            witness,
        )


def _conflicts(logic: VoteLogic) -> Iterator[Remark]:
    """Find a few ties for each pair of classes. Each involves a rule that no earlier tie did."""
    model, circuit = logic.model, logic.circuit
    for pair in combinations(model.target.classes, 2):
        own = [p for p, rule in enumerate(model.rules) if rule.label in pair]
        unnamed = set(own)
        for _ in range(_TIES_PER_PAIR):
            fresh = circuit.witness(logic.fires[p] for p in sorted(unnamed))
            if (witness := logic.space.example([*map(logic.leads, pair), fresh])) is None:
                break
            voters = [p for p in own if circuit.value(logic.fires[p])]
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
