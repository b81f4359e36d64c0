"""`check`: what logic proves to be wrong with rules, and what rows show to be."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from rulebridge._support.diagnostics import LINE_END, RulebridgeError, Span, quote
from rulebridge.analysis.check.directions import directions
from rulebridge.analysis.check.findings import Finding, Findings, Remark
from rulebridge.analysis.check.flaws import flaws
from rulebridge.analysis.check.rows import OnData, failed_expectations, first_to_test
from rulebridge.analysis.logic import SUPPORT, Space, budget_for
from rulebridge.analysis.logic.chain import Reasoner, flat_decision, tests_only_columns
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.language import parse_model
from rulebridge.language.document import Document
from rulebridge.language.sections import SHARED
from rulebridge.model import Let, Missing, Model, same_ranks
from rulebridge.model.rule_base import RECOUNT
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.tables.frames import Table, as_frame


def check(
    rules: RuleSet, data: Table | None = None, *, decision: str | None = None, effort: float = 1
) -> Findings:
    """Find rules and steps that do nothing, ties, rows with no answer and failed `expect` lines.

    Each direction of an `aim` line is proven, shown to be broken by two rows, or left undecided.
    With `data`, also rules that it never uses, shifted shares and undeclared values. Every decision
    is checked, unless `decision` names one. `effort` multiplies the work that may go into proofs.
    """
    model = model_of(rules)
    SUPPORT.require(model, "`check`")
    needed = model if decision is None else model.decision(decision)
    on_data = None if data is None else OnData(needed, as_frame(data, needed))
    checker = _Checker(rules, effort, on_data)
    places = range(len(model.decisions)) if decision is None else [model.place_of(decision)]
    placed = [each for place in places for each in checker.findings(place, decision is None)]
    return Findings(str(rules), placed, len(model.decisions))


class _Checker:
    def __init__(self, rules: RuleSet, effort: float, on_data: OnData | None) -> None:
        self._rules, self._model, self._text = rules, rules.model, str(rules)
        self._effort, self._budget, self._on_data = effort, budget_for(effort), on_data
        self._line_ends = [end.start() for end in LINE_END.finditer(self._text)]
        self._document = Document(self._text)

    @cached_property
    def _reasoner(self) -> Reasoner:
        return Reasoner(self._model, effort=self._effort)

    @cached_property
    def _used(self) -> set[str]:
        """The names that some step uses, and the main decision's results."""
        chain = self._model.chain
        used = {name for step in chain.steps for name in step.uses}
        return used.union(given.name for given in chain.main.gives)

    def findings(self, place: int, with_lets: bool) -> Iterator[tuple[Finding, Span, bool]]:
        """Those of one decision. What concerns the whole file comes with the main one."""
        model, written = self._model, self._model.decisions[place]
        flat, is_main = flat_decision(model, written.name), written.name == model.name
        remarks = [*self._proven(place, flat), *failed_expectations(model, written)]
        if written.aim is not None:
            remarks += directions(model.decision(written.name), self._effort)
        remarks += notes_on_counts(flat)
        if self._on_data is not None:
            dead = {each.at for each in remarks if each.code in ("impossible", "shadowed")}
            seen = self._on_data.remarks(written.name)
            remarks += (each for each in seen if each.code != "unused" or each.at not in dead)
        if not self._document.declares_attributes:
            remarks += target_as_input(flat)
        if model.steps:
            remarks += self._unused_results(flat)
            remarks += self._unused_lets() if is_main and with_lets else ()
        for caveat in self._rules.caveats if is_main else ():
            message = f"undecided for the file that these rules come from: {caveat}"
            help = "only the rules were checked; `verify --file` runs the file"
            remarks.append(Remark("undecided", ("rule", 0), message, help, is_note=True))

        document = self._document if is_main else Document(self._text, place)
        for remark in remarks:
            span, (kind, position) = document.span(*remark.at), remark.at
            related = [flat.names[other] for other in remark.related]
            if kind == "rule" and remark.code not in ("gap", "undecided"):
                related.insert(0, flat.names[position])
            finding = Finding(
                remark.code,
                related[0] if related else None,
                tuple(related[1:]),
                bisect_right(self._line_ends, span.start) + 1,
                remark.message,
                remark.help,
                remark.witness,
                None if kind in SHARED else written.name,
                remark.raised,
            )
            yield finding, span, remark.is_note

    def _proven(self, place: int, flat: Model) -> Iterator[Remark]:
        if tests_only_columns(flat):
            space, chain = Space(flat), None
        else:
            space, chain = self._reasoner.space(flat), self._model.chain
        space.circuit.allow(self._budget)
        for remark in flaws(flat, space, chain):
            if remark.code == "gap" and self._is_asked_if_missing(flat):
                help = f"another step tests whether {quote(flat.name)} is missing"
                yield replace(remark, help=help, is_note=True)
            elif not self._settles_ties(place, flat, remark):
                yield remark

    def _is_asked_if_missing(self, flat: Model) -> bool:
        steps = self._reasoner.network.sides[0].steps if self._model.steps else ()
        tests = (test for step in steps if isinstance(step, Model) for test in step.tests)
        return any(isinstance(test, Missing) and test.attribute == flat.name for test in tests)

    def _settles_ties(self, place: int, flat: Model, remark: Remark) -> bool:
        """Whether a rule that looks redundant is needed for the order of the classes.

        Without a `target` line, classes rank by their first mention, and that rank settles ties.
        """
        _, position = remark.at
        if remark.code != "redundant" or not flat.policy.is_weighted or len(flat.outcomes) < 2:
            return False
        rule, earlier = flat.rules[position], {own.label for own in flat.rules[:position]}
        if {rule.label, *dict(rule.counts)} <= earlier:
            return False
        try:
            model = parse_model(Document(self._text, place).remove(position))
        except RulebridgeError:
            return False  # Another step names the class, which only this rule gives.
        without = flat_decision(model, str(flat.name))
        if same_ranks(flat, without):
            return False
        contrast = Contrast(flat, without)
        return contrast.circuit.possible([contrast.differ]) is not False

    def _unused_results(self, flat: Model) -> Iterator[Remark]:
        if self._used.isdisjoint(given.name for given in flat.gives):
            yield _unused("decision", flat.name, ("target", 0))
            return
        for position, output in enumerate(flat.outputs):
            if output.name not in self._used:
                yield _unused("output", output.name, ("output", position))

    def _unused_lets(self) -> Iterator[Remark]:
        lets = (step for step in self._model.steps if isinstance(step, Let))
        for position, let in enumerate(lets):
            if let.name not in self._used:
                yield _unused("value", let.name, ("let", position))


def _unused(noun: str, name: str, at: tuple[str, int]) -> Remark:
    message = f"nothing uses the {noun} {quote(name)}"
    return Remark("unused-step", at, message, "use it in a rule or a formula, or delete it")


def target_as_input(model: Model) -> Iterator[Remark]:
    """For a file without `attribute` lines, where the name may be meant as an earlier answer."""
    if (name := str(model.name)) in model.tested:
        yield Remark(
            "target-as-input",
            ("rule", first_to_test(model, name) or 0),
            f"{quote(name)} is the target, but here it means a column of the table",
            "to test what other rules conclude, give them a `target` line of their own; "
            "if the column is meant, declare it and the others with `attribute` lines",
        )


def notes_on_counts(model: Model) -> Iterator[Remark]:
    if model.has_stale_counts:
        first = next(position for position, own in enumerate(model.outcomes) if own.counts)
        message = "the rules have changed since their counts were taken"
        yield Remark("counts", ("rule", first), message, RECOUNT, is_note=True)
        return
    flags_boldly = model.aim is not None and model.aim.has_operating_point
    for position, outcome in enumerate(model.outcomes):
        if flags_boldly and model.positive in (outcome.label, *dict(outcome.counts)):
            continue  # the operating point decides there, and not the majority
        counts = dict(outcome.counts)
        most = max(counts, key=counts.__getitem__, default=None)
        if most is not None and counts[most] > counts.get(outcome.label, 0):
            yield Remark(
                "counts",
                ("rule", position),
                f"{quote(model.names[position])} answers {quote(outcome.label)}, "
                f"but more of its rows were {quote(most)}",
                "its probabilities follow the counts; delete them if they should follow the class",
                is_note=True,
            )
