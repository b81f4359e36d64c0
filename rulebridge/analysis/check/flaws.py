"""The findings of `check` that logic proves for all possible rows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations

from rulebridge._support.diagnostics import count, listing, quote
from rulebridge.analysis.check.findings import Remark
from rulebridge.analysis.logic import ListLogic, Logic, Space, VoteLogic
from rulebridge.analysis.logic.boxes import Box, Boxes
from rulebridge.analysis.logic.chain import ChainSpace
from rulebridge.analysis.logic.list_search import GaveUpError, ListSearch, is_long
from rulebridge.analysis.logic.roles import Roles, gives_only_a_class
from rulebridge.analysis.logic.trials import Trials
from rulebridge.analysis.wording import NO_REAL_ROW, Witness, names_text
from rulebridge.model import SUM, Chain, Inline, Like, Model, Rule, tests_in
from rulebridge.model.derived import written_names
from rulebridge.model.tidy import NEVER

_TIES_PER_PAIR = 3


def flaws(model: Model, space: Space, chain: Chain | None = None) -> Iterator[Remark]:
    """Those of a flat model. If it takes values from other steps, `chain` has those."""
    if model.policy.is_graded and model.rules:
        yield from _graded(model, space)
        return
    circuit, roles, open_questions = space.circuit, Roles(space, model), []
    logic, at_first = roles.logic, circuit.undecided
    if logic and model.default is None:
        yield from _gap(logic, model)
    trials = _trials(roles)
    if isinstance(space, ChainSpace) and chain and is_long(model):
        space.reasoner.search.try_rows_in(list(_telling_regions(roles, chain)))
    causes = chain and _Causes(model, chain)
    for position in range(len(model.rules)):
        matters = trials and _plainly_matters(roles, trials, position)
        if matters is None:
            matters = _matters(roles, position)
        if matters is None:
            open_questions.append(position)
        elif not matters:
            remark = _dead(roles, trials, position)
            yield causes.added_to(remark) if causes else remark
    if isinstance(logic, VoteLogic):
        yield from _conflicts(logic)
    if given_up := circuit.undecided - at_first:
        unsure = ""
        if open_questions:
            names = names_text(model, open_questions)
            unsure = f" for {count(len(open_questions), 'rule')} ({names})"
        reason = "the search for a proof reached its limit"
        if isinstance(space, ChainSpace) and space.unconfirmed == given_up:
            reason = NO_REAL_ROW
        yield Remark(
            "undecided",
            ("rule", open_questions[0] if open_questions else 0),
            f"undecided{unsure}: {reason}",
            "a higher `--effort` searches longer",
            related=tuple(open_questions) if chain else (),
            is_note=True,
        )


def _trials(roles: Roles) -> Trials | None:
    """What answers most questions sooner than the solver, if any cells make a real row."""
    logic = roles.logic
    if not roles.space.is_free or (logic and logic.model.outputs):
        return None
    kind = ListSearch if isinstance(logic, ListLogic) and is_long(logic.model) else Trials
    return kind(Boxes(roles.space), logic.model if logic else roles.model)


def _telling_regions(roles: Roles, chain: Chain) -> Iterator[Box]:
    """For each rule, where a row may show that it matters. That saves most rules a search."""
    boxes, logic = Boxes(roles.space), roles.logic
    if not isinstance(logic, ListLogic):
        yield from (boxes.of(condition)[0] for condition in roles.model.conditions)
        return
    search = ListSearch(boxes, logic.model)
    # The value of a step is hard to steer, so no rule is asked for one that it does not test.
    unasked = {name: mask for name, mask in boxes.missing.items() if name in chain.giver}
    for position, (box, _) in enumerate(search.shapes):
        point = None
        with suppress(GaveUpError):
            point = search.tipping(position, unasked | box)
        cells = (point or {}).items()
        yield box | {name: 1 << cell for name, cell in cells if name not in unasked}


def _plainly_matters(roles: Roles, trials: Trials, position: int) -> bool | None:
    """The same as `_matters`, as far as that can be told without the solver."""
    if roles.logic is None:
        box, rest = trials.shapes[position]
        matters_if_it_fires = roles.ways_to_matter(position) == [[roles.fires[position]]]
        return all(box.values()) if matters_if_it_fires and not rest else None
    matters = trials.changes_answers(position, NEVER) if isinstance(trials, ListSearch) else None
    if matters is None and trials.harms(position, NEVER):
        return True
    return matters


def _matters(roles: Roles, position: int) -> bool | None:
    """Whether deleting the rule would change a result on some row, or None if undecided."""
    space, model = roles.space, roles.model
    occurs = space.occurs
    if isinstance(space, ChainSpace) and _gives_formulas(model):
        # Two formulas may give the same number, so it is not enough that another rule decides.
        without = replace(model, rules=model.rules[:position] + model.rules[position + 1 :])
        occurs = partial(space.occurs, confirm=space.told_apart(model, without))
    verdicts = set()
    for way in roles.ways_to_matter(position):
        if verdict := occurs(way):
            return True
        verdicts.add(verdict)
    return None if None in verdicts else False


def _gives_formulas(model: Model) -> bool:
    given = (value for own in model.gives for value in model.given_by_outcomes(own.name))
    return any(isinstance(value, Inline) for value in (model.start_value, *given))


class _Causes:
    """Tells a rule that is dead in itself from one that is dead because of the steps before it."""

    def __init__(self, model: Model, chain: Chain) -> None:
        self._model, self._chain = model, chain

    @cached_property
    def _alone(self) -> Roles:
        """As if all that the decision tests were columns."""
        return Roles(Space(self._model), self._model)

    def added_to(self, remark: Remark) -> Remark:
        alone, (_, position) = self._alone, remark.at
        ways = {"impossible": [[alone.fires[position]]], "shadowed": [[alone.parts[position]]]}
        asked = ways.get(remark.code) or alone.ways_to_matter(position)
        if not any(map(alone.circuit.possible, asked)):
            return remark
        rules = [self._model.rules[p] for p in (position, *remark.related) if p < len(alone.fires)]
        names = self._steps_in(rules) or self._steps_in(self._model.rules)
        verb = "is" if len(names) == 1 else "are"
        cause = f", given how {listing(map(quote, names), 4)} {verb} worked out"
        return replace(remark, message=remark.message + cause)

    def _steps_in(self, rules: Iterable[Rule]) -> list[str]:
        """The steps that they test. A formula counts by the steps in it, if there are any."""
        giver = self._chain.giver
        tested = (test.attribute for rule in rules for test in tests_in(rule.condition))
        each = (
            [inner for inner in written_names((name,)) if inner in giver] or [name]
            for name in tested
            if name in giver
        )
        return list(dict.fromkeys(name for names in each for name in names))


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


def _dead(roles: Roles, trials: Trials | None, position: int) -> Remark:
    """Say why a rule changes no result."""
    logic, space, model, fires = roles.logic, roles.space, roles.model, roles.fires[position]
    circuit = space.circuit
    if isinstance(trials, ListSearch):
        with suppress(GaveUpError):
            return _dead_in_long_list(model, trials, position)
    if circuit.possible([fires]) is False:
        return _impossible(model, position)
    if not isinstance(logic, ListLogic):
        why = f"its rows get the same {_answer_noun(model)} without it"
        if model.policy.is_weighted:
            why = "its vote never changes the winner"
        elif _adds_nothing(model, position):
            why = "it adds 0"
        return _redundant(model, position, why, space.example([fires]))
    if circuit.possible([logic.decides(position)]) is False:
        takers = _shadowing_rules(logic, position)
        return _shadowed(model, position, takers, space.example([fires]))
    if (witness := space.example([logic.decides(position)])) is None:
        return _repeated_below(model, position, None, ())
    later = range(position + 1, len(model.rules))
    heir = next((p for p in later if circuit.value(logic.fires[p])), later.stop)
    return _repeated_below(model, position, witness, (heir,))


def _dead_in_long_list(model: Model, search: ListSearch, position: int) -> Remark:
    box = search.box(position)
    if not all(box.values()):
        return _impossible(model, position)
    decides = search.reaching(position, box) is not None
    witness, heir = search.example(position, decides=decides)
    if decides:
        return _repeated_below(model, position, witness, (heir,))
    return _shadowed(model, position, search.shadowing(position), witness)


def _shadowed(
    model: Model, position: int, takers: tuple[int, ...], witness: Witness | None
) -> Remark:
    name = quote(model.names[position])
    message = f"{name} never decides: all its rows go to {names_text(model, takers)} first"
    help = f"move it above {quote(model.names[takers[0]])}, or delete it"
    return Remark("shadowed", ("rule", position), message, help, witness, takers)


def _repeated_below(
    model: Model, position: int, witness: Witness | None, heirs: tuple[int, ...]
) -> Remark:
    why = f"its rows would get the same {_answer_noun(model)} further down"
    if heirs:
        why += f", such as from {names_text(model, heirs)}"
    return _redundant(model, position, why, witness, heirs)


def _redundant(
    model: Model, position: int, why: str, witness: Witness | None, others: tuple[int, ...] = ()
) -> Remark:
    return Remark(
        "redundant",
        ("rule", position),
        f"deleting {quote(model.names[position])} changes no answer: {why}",
        "delete it and check again, or mark it `locked` to keep it",
        witness,
        others,
        is_note=model.rules[position].locked or _adds_nothing(model, position),
    )


def _answer_noun(model: Model) -> str:
    return "class" if gives_only_a_class(model) else "results"


def _adds_nothing(model: Model, position: int) -> bool:
    """A scorecard lists every band of an attribute, even the one that gets no points."""
    return model.policy is SUM and model.rules[position].label == 0


def _shadowing_rules(logic: ListLogic, position: int) -> tuple[int, ...]:
    """Find earlier rules that together take all of a rule's rows. A single one is preferred."""
    circuit, fires = logic.circuit, logic.fires
    if circuit.solve([fires[position]]):
        for earlier in [p for p in range(position) if circuit.value(fires[p])]:
            if circuit.possible([fires[position], -fires[earlier]]) is False:
                return (earlier,)
    first = {-fires[earlier]: earlier for earlier in reversed(range(position))}
    return tuple(sorted(first[lit] for lit in circuit.needed(list(first), [fires[position]])))


def _gap(logic: Logic, model: Model) -> Iterator[Remark]:
    unanswered = [-fires for fires in logic.fires]
    if (witness := logic.space.example(unanswered)) is not None:
        only = logic.circuit.possible([*unanswered, *logic.space.usual]) is False
        yield Remark(
            "gap",
            ("rule", len(logic.fires) - 1),
            "some rows get no answer" + (", if a value is missing or not listed" if only else ""),
            f"add a last line like `otherwise {0 if model.target.is_number else 'refer'}`",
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
