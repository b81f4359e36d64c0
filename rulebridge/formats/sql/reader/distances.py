"""`policy closest`: a rule's score, taken apart into its distances and its threshold."""

import math
from fractions import Fraction

from sqlglot import exp

from rulebridge.formats.reading.draft import Outcome
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.decisions import Decisions, class_in
from rulebridge.formats.sql.reader.forms import choices
from rulebridge.formats.sql.reader.guards import HOLE, fits, pattern
from rulebridge.formats.sql.reader.nodes import Node, Refused, arguments, bare, numeric, operands
from rulebridge.formats.sql.reader.scores import Contest
from rulebridge.formats.sql.reader.values import Cell
from rulebridge.formats.sql.vocabulary import FLUSHED, negligible
from rulebridge.model import Condition, Domain, Gap, Missing, Similarity, Term
from rulebridge.model.tidy import tidy

_EXPORT_AGAIN = "make this change in the rules, and export them again"


def read_graded(
    contest: Contest, conditions: Conditions, decisions: Decisions
) -> list[tuple[Similarity | None, Outcome]]:
    """The rules and then, without a similarity, the default."""

    def read(score: Node) -> Similarity | None:
        return None if numeric(score) == 0 else _Score(conditions).similarity(score)

    entries, found = contest.entries(read, lambda similarity: similarity), []
    for entry in entries:
        node = entry.copies[-1][0]
        if entry.score is None and entry is not entries[-1]:
            help = "put it last, with the lowest priority if it has one"
            raise Refused(node, "the default would win a tie with a rule", help)
        ends = [*(copy for copy, _ in entry.copies[:-1]), entry.answer]
        if not (outcome := decisions.outcome(class_in(entry.answer), node, *ends)):
            raise Refused(entry.answer, "this score has no class", "give it one, or delete it")
        found.append((entry.score, outcome))
    return found


class _Score:
    """Reads what `Sql.relative_similarity` writes."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions

    def similarity(self, node: Node) -> Similarity:
        kind = type(node := bare(node))
        if kind is exp.Coalesce:
            nonzero, one = _parts(node, exp.Coalesce, 2)
            quotient, zero = _parts(nonzero, exp.Nullif, 2)
            negative, floor = _parts(quotient, exp.Div, 2)
            distance = _unflushed(_parts(negative, exp.Neg, 1)[0], floor)
            rule = Similarity(*self._distance(distance), Fraction(1))
            return _fitting(
                rule, node, (numeric(one), numeric(zero), _real(floor)), (1, 0, rule.floor)
            )
        quotients = [node] if kind is exp.Div else _parts(node, kind, 2)
        (rule, reach), *others = map(self._quotient, quotients)
        if not others:
            floor = rule.reach if rule.floor else 0
            return _fitting(rule, node, (reach, rule.floor), (rule.reach, floor))
        if others[0][0] != rule:
            message = "the distance is written twice in this score, and the two differ"
            raise Refused(quotients[1], message, "make the same change in both places")
        picks = exp.Least if rule.reach > rule.floor else exp.Greatest
        return _fitting(rule, node, (reach, others[0][1], kind), (rule.reach, rule.floor, picks))

    def _quotient(self, node: Node) -> tuple[Similarity, float]:
        """`(reach - scale * distance) / divisor`."""
        margin, divisor = _parts(node, exp.Div, 2)
        start, scaled = _parts(margin, exp.Sub, 2)
        factor, distance = _parts(scaled, exp.Mul, 2)
        reach, scale = _number(start), _whole(factor)
        required, terms = self._distance(distance)
        total = Similarity(required, terms, Fraction(1)).total
        rule = Similarity(required, terms, 1 - Fraction(round(reach / total), scale))
        found = reach, scale, 0 <= rule.threshold < 1
        wanted = rule.reach, rule.threshold.denominator, True
        return _fitting(rule, node, found, wanted), _real(divisor)

    def _distance(self, node: Node) -> tuple[Condition | None, tuple[Term, ...]]:
        whens, otherwise = choices(node := bare(node)) or ([], None)
        if len(whens) == 1 and otherwise:
            when, then = whens[0]
            has_terms = type(bare(then)) is exp.Add or choices(bare(then))
            if has_terms or (numeric(then), numeric(otherwise)) == (0, 1):
                rule = Similarity(self._when(when, node), self._terms(then), Fraction(1))
                _fitting(rule, otherwise, (numeric(otherwise),), (rule.total,))
                return rule.required, rule.terms
        return None, self._terms(node)

    def _terms(self, node: Node) -> tuple[Term, ...]:
        if numeric(node) == 0:
            return ()
        # Only from the left: brackets elsewhere would change how the sum is rounded.
        terms = []
        while type(node := bare(node)) is exp.Add:
            terms.append(node.expression)
            node = node.this
        return tuple(self._term(bare(term)) for term in (node, *reversed(terms)))

    def _term(self, node: Node) -> Term:
        whens, otherwise = choices(node) or ([], None)
        if not otherwise:
            raise _unknown(node)
        cases: list[tuple[Condition, float | Gap]] = []
        for when, then in whens:
            condition = self._when(when, node)
            if type(bare(then)) is not exp.Div:
                cases.append((condition, _number(then)))
                continue
            gap = self._gap(then)
            if condition != Missing(gap.attribute, negated=True):
                raise _unknown(when)
            cases.append((condition, gap))
        return Term(tuple(cases), _whole(otherwise))

    def _when(self, node: Node, owner: Node) -> Condition:
        return tidy(self._conditions.when(node, owner))

    def _gap(self, node: Node) -> Gap:
        """`weight * min(gap, ..., widest) / widest`."""
        nearest, widest = _parts(node, exp.Div, 2)
        nearest, weight = _unflushed(nearest, widest), 1
        if type(nearest) is exp.Mul:
            factor, nearest = _parts(nearest, exp.Mul, 2)
            weight = _whole(factor)
        *gaps, limit = operands(nearest, exp.Least)
        intervals = list(map(self._interval, gaps))
        names = {name for name, _ in intervals}
        if len(names) != 1 or numeric(limit) != _real(widest):
            raise _unknown(node)
        return Gap(names.pop(), tuple(ends for _, ends in intervals), _real(widest), weight)

    def _interval(self, node: Node) -> tuple[str, tuple[float, float]]:
        """`abs(x - value)`, or `max(low - x, x - high, 0)` with one side or both."""
        if type(node) is exp.Abs:
            column, value = _parts(node.this, exp.Sub, 2)
            return self._column(column), (_number(value), _number(value))
        *sides, zero = operands(node, exp.Greatest)
        names, ends = set(), {}
        for side in sides:
            left, right = _parts(side, exp.Sub, 2)
            is_low = numeric(left) is not None
            names.add(self._column(right if is_low else left))
            ends[is_low] = _number(left if is_low else right)
        low, high = ends.get(True, -math.inf), ends.get(False, math.inf)
        if numeric(zero) != 0 or len(names) != 1 or len(ends) != len(sides) or low > high:
            raise _unknown(node)
        return names.pop(), (low, high)

    def _column(self, node: Node) -> str:
        (_, cell), *others = self._conditions.cases(node)
        if others or not isinstance(cell, Cell) or cell.domain not in (None, Domain.NUMBER):
            raise _unknown(node)
        return cell.name


def _parts(node: Node, kind: type, count: int) -> list[Node]:
    if type(node := bare(node)) is not kind or len(arguments(node)) != count:
        raise _unknown(node)
    return [bare(part) for part in arguments(node)]


def _unflushed(dividend: Node, divisor: Node) -> Node:
    """Without what keeps a quotient from underflowing in PostgreSQL."""
    holes: list[Node] = []
    if not fits(dividend, pattern(FLUSHED.format(HOLE, HOLE), "postgres"), holes):
        return dividend
    if {numeric(least) for least in holes[1:]} != {negligible(_real(divisor))}:
        raise _unknown(dividend)
    return bare(holes[0])


def _number(node: Node) -> float:
    if (number := numeric(node)) is None or not math.isfinite(number):
        raise _unknown(node)
    return float(number)


def _whole(node: Node) -> int:
    if (number := _number(node)) < 1 or number % 1:
        raise Refused(node, "this must be a whole number above 0", _EXPORT_AGAIN)
    return int(number)


def _real(node: Node) -> float:
    if isinstance(numeric(node), int):
        message = "some databases drop the remainder when they divide by a whole number"
        raise Refused(node, message, "write it with a decimal point")
    return _number(node)


def _fitting(
    rule: Similarity, node: Node, found: tuple[object, ...], wanted: tuple[object, ...]
) -> Similarity:
    if found != wanted:
        message = f"the numbers in this score do not fit its weights, which add up to {rule.total}"
        raise Refused(node, message, _EXPORT_AGAIN)
    return rule


def _unknown(node: Node) -> Refused:
    return Refused(node, "this is not how a rule's similarity is worked out", _EXPORT_AGAIN)
