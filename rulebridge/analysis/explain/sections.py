"""What an explanation says, for the text and the notebook alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import TYPE_CHECKING

from rulebridge import model
from rulebridge._support.diagnostics import count, listing
from rulebridge._support.wording import amount, percent
from rulebridge.analysis.explain.parts import Result, RuleResult, TestResult, Working
from rulebridge.analysis.explain.phrases import change_text, names_text, series
from rulebridge.language.printer import print_result
from rulebridge.language.spelling import spell, value_text
from rulebridge.model import (
    ALL,
    CLOSEST,
    DEFAULT_NAME,
    FIRST,
    SUM,
    VOTE,
)

if TYPE_CHECKING:
    from rulebridge.analysis.explain.summary import Explanation, StepResult

#: A head, which may be empty, and its text.
Line = tuple[str, str]
#: A test in a line's text. A backtick inside double quotes belongs to a name or value.
TEST = re.compile(r'`((?:"(?:[^"\\]|\\.)*"|[^`"])+)`(?= is | was )')
_MOST_TESTS = 4


@dataclass(frozen=True)
class Section:
    title: str
    lines: list[Line]
    #: Rule text that follows the title.
    code: str = ""
    #: Whether it belongs to the step above it.
    is_nested: bool = False


def conclusion(found: Explanation) -> str:
    if found.answer is None and found.rule is None and not found.policy.is_collecting:
        return "No rule applies."
    return f"Conclusion: {_named(found.target, found.answer)}"


def outputs(found: Explanation) -> list[str]:
    lines = list(starmap(_named, found.outputs.items()))
    if (probability := found.probability) is not None:
        value = "is missing" if probability.value is None else f"= {_chance(probability.value)}"
        lines.append(f"probability of {spell(probability.label)} {value}")
    return lines


def _chance(probability: float) -> str:
    """A logistic is never quite 0 or 1, though it may be rounded to them."""
    return percent(min(max(probability, 1e-9), 1 - 1e-9))


def sections(found: Explanation, most: int) -> list[Section]:
    """`most` is the largest number of rules that one section lists."""
    fixed = f", with {series(map(spell, found.fixed), 'and')} fixed" if found.fixed else ""
    parts = [*_reasons(found, most), *_decision(found, most)]
    for step in found.steps:
        parts += _step(step, most)
    if found.unasked:
        names = listing(map(spell, found.unasked), 4 * most)
        parts.append(Section("Not asked, since no value could change the answer", [("", names)]))
    if changes := [("", change_text(change, found.unasked)) for change in found.changes]:
        parts.append(Section(f"Other answers{fixed}", changes))
    return parts


def _reasons(found: Explanation, most: int) -> Iterator[Section]:
    lines = [
        (f"{place}. {spell(reason.name)} ({reason.points:+,.6g})", reason.condition)
        for place, reason in enumerate(found.reasons[:most], start=1)
    ]
    if len(found.reasons) > most:
        lines.append(("", f"and {count(len(found.reasons) - most, 'more rule')}"))
    if lines:
        yield Section("Leading reasons", lines)


def _decision(found: Explanation, most: int) -> list[Section]:
    middle = {FIRST: _first, VOTE: _vote, CLOSEST: _closest, SUM: _sum, ALL: _all}[found.policy]
    parts = [] if found.rule is None else [_rule("Rule", found.rule)]
    parts += middle(found, most)
    return [section for section in parts if section.lines or section.code]


def _step(step: StepResult, most: int) -> Iterator[Section]:
    title = f"Step {_named(step.name, step.value)}"
    if not step.settled:
        title = f"Step {spell(step.name)} is {step.possible or 'left open'}"
    if step.decision is not None:
        yield Section(title, [("", output) for output in outputs(step.decision)])
        yield from (replace(own, is_nested=True) for own in _decision(step.decision, most))
    elif step.working is not None and step.settled:
        lines = [*map(_test, step.tests)] or filter(None, [_operands(step.working)])
        yield Section(title, [("", line) for line in lines], step.working.text)


def _named(name: str, value: model.Result) -> str:
    if isinstance(value, tuple):
        return f"{spell(name)} = {print_result(value)}"
    return value_text(name, value)


def _operands(working: Working) -> str:
    """`debt = 500, income = 0; the divisor income is 0`."""
    values = list(starmap(_named, working.operands.items()))
    causes = [cause for cause in working.causes if cause not in values]
    return "; ".join(filter(None, [", ".join(values), *causes]))


def _working(working: Working) -> str:
    if not working.settled:
        return f"`{working.text}` was not worked out"
    operands = f" ({_operands(working)})" if _operands(working) else ""
    return f"`{working.text}` is {print_result(working.value)}{operands}"


def _sum(found: Explanation, most: int) -> Iterator[Section]:
    lines = []
    if (start := found.start) is not None:
        lines.append(
            ("start", _working(start) if start.operands or not start.settled else start.text)
        )
    yield from _collected("Terms", lines, found, most)


def _all(found: Explanation, most: int) -> Iterator[Section]:
    yield from _collected("Rules that fired", [], found, most)


def _collected(title: str, lines: list[Line], found: Explanation, most: int) -> Iterator[Section]:
    """Every rule that fires is shown, since each is a part of the answer."""

    def reasons(rule: RuleResult) -> str:
        true = [_test(test) for test in rule.tests if test.result is Result.TRUE]
        true = ["no rule fired"] if rule.name == DEFAULT_NAME else true
        return "; ".join(dict.fromkeys([*true, *map(_working, rule.workings)]))

    yield Section(title, lines + _cut(title, found.fired, 0, reasons).lines)
    yield _not_fired("Rules that did not fire", found, most)
    yield _open(found, most)


def _rule(title: str, rule: RuleResult) -> Section:
    lines = [("", f"# {comment}".rstrip()) for comment in rule.comments]
    lines += [("", _test(test)) for test in rule.tests]
    lines += [("", _working(working)) for working in rule.workings]
    if total := sum(rule.counts.values()):
        right = rule.counts.get(rule.label, 0)
        each = ", ".join(f"{spell(label)} {amount(rows)}" for label, rows in rule.counts.items())
        record = f"right on {amount(right)} of {amount(total, 'row')}, {percent(right, total)}"
        lines.append(("record", f"{record} [{each}]"))
    name = "" if rule.name == DEFAULT_NAME else f" {spell(rule.name)}"
    return Section(title + name, lines, rule.text)


def _first(found: Explanation, most: int) -> Iterator[Section]:
    earlier = "Rules" if found.rule is None else "Earlier rules"
    yield _not_fired(f"{earlier} that did not fire", found, most)
    yield _open(found, most)


def _vote(found: Explanation, most: int) -> Iterator[Section]:
    assert found.tally is not None
    voters = [r for r in (found.rule, *found.others) if r and r.fired and r.name != DEFAULT_NAME]
    voters.sort(key=lambda rule: -rule.weight)
    lines: list[Line] = []
    for label, total in sorted(found.tally.items(), key=lambda pair: -pair[1]) if voters else ():
        own = [f"{spell(rule.name)} ({rule.weight:,})" for rule in voters if rule.label == label]
        sources = f", from {listing(own, most)}" if own else ""
        lines.append((spell(label), f"{total:,}{sources}"))
    if voters and list(found.tally.values()).count(max(found.tally.values())) > 1:
        lines.append(("", "A tie goes to the class that is declared first."))
    left_open = _open(found, most)
    yield Section("Votes so far" if left_open.lines else "Votes", lines)
    yield _not_fired("Rules that did not fire", found, most)
    yield left_open


def _closest(found: Explanation, most: int) -> Iterator[Section]:
    if (closest := found.closest) is None:
        return
    least, so_far = ("at least ", " so far") if found.unasked else ("", "")

    def likeness(rule: RuleResult) -> str:
        relative = f"relative {least}{rule.relative_similarity:.3g}"
        return f"similarity {least}{rule.similarity:.3g}, {relative}{_because(rule)}"

    verdict = {True: "is covered by", False: "is not covered by", None: "may be covered by"}
    yield Section(
        f"The row {verdict[closest.fired]} its closest rule{so_far}, {spell(closest.name)}",
        [
            ("similarity", f"{least}{closest.similarity:.3g}"),
            ("typicality", f"{least}{closest.relative_similarity:.3g}, on a scale from -1 to 1"),
        ],
    )
    if closest is not found.rule:
        yield _rule("Closest rule", closest)
    if (exemplar := found.nearest_exemplar) is not None:
        title = f"Nearest exemplar{so_far}, {spell(exemplar.name)}"
        shown = exemplar is closest or exemplar is found.rule
        yield Section(title, [("", likeness(exemplar))], "" if shown else exemplar.text)
    rest = [rule for rule in found.others if rule is not closest and rule is not exemplar]
    rest.sort(key=lambda rule: -(rule.relative_similarity or 0.0))
    yield _cut("Next closest", rest[:most], len(rest), likeness)


def _not_fired(title: str, found: Explanation, most: int) -> Section:
    """If there are too many, prefer the rules of other classes that fail the fewest tests."""
    rules = [rule for rule in found.others if rule.fired is False]
    ranked = sorted(rules, key=lambda rule: (rule.label == found.answer, len(_causes(rule))))
    nearest = {rule.name for rule in ranked[:most]}
    shown = [rule for rule in rules if rule.name in nearest]
    return _cut(title, shown, len(rules), lambda rule: _tests(_causes(rule)) or "it never holds")


def _open(found: Explanation, most: int) -> Section:
    def needs(rule: RuleResult) -> str:
        names = (test.attribute for test in rule.failed if test.result is Result.NOT_ASKED)
        return f"hangs on {listing(map(spell, dict.fromkeys(names)))}"

    rules = [rule for rule in found.others if rule.fired is None]
    return _cut("Rules left open, which cannot change the answer", rules[:most], len(rules), needs)


def _cut(
    title: str, shown: Sequence[RuleResult], total: int, text: Callable[[RuleResult], str]
) -> Section:
    lines = [(f"{spell(rule.name)} ({spell(rule.label)})", text(rule)) for rule in shown]
    if total > len(shown):
        lines.append(("", f"and {count(total - len(shown), 'more rule')}"))
    return Section(title, lines)


def _causes(rule: RuleResult) -> list[TestResult]:
    return [test for test in rule.failed if test.result is not Result.NOT_ASKED]


def _because(rule: RuleResult) -> str:
    names = dict.fromkeys(spell(test.attribute) for test in _causes(rule))
    return f"; differs in {listing(names, 6)}" if names else ""


def _tests(tests: Sequence[TestResult]) -> str:
    """Several tests that fail for want of a value are told as one."""
    plain = (test for test in tests if test.working is None and test.possible is None)
    unknown = [test for test in plain if test.value is None and test.result is Result.UNKNOWN]
    lacking = list(dict.fromkeys(spell(test.attribute) for test in unknown))
    if len(lacking) < 2:
        texts = list(dict.fromkeys(map(_test, tests)))
    else:
        texts = [f"{names_text(lacking)} are missing"]
        texts += dict.fromkeys(_test(test) for test in tests if test not in unknown)
    if len(texts) > _MOST_TESTS:
        texts[_MOST_TESTS:] = [f"and {count(len(texts) - _MOST_TESTS, 'more test')}"]
    return "; ".join(texts)


def _test(test: TestResult) -> str:
    if test.result is Result.NOT_ASKED:
        return f"`{test.test}` was not asked"
    facts = [value_text(test.attribute, test.value)]
    if test.possible is not None:
        facts = [f"{spell(test.attribute)} is {test.possible}"]
    elif test.working is not None:
        # The truth of a comparison has just been said, and a missing number has its causes.
        is_told = isinstance(test.value, bool) or test.value is None
        facts = [*([] if is_told else facts), _operands(test.working)]
    told = ", ".join(filter(None, facts))
    return f"`{test.test}` is {test.result}" + (f" ({told})" if told else "")
