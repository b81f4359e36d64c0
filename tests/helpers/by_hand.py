"""The rule language worked out row by row, in plain Python, from its manual alone.

It reads the parser's tree, and uses nothing of `runtime`, `chain` or the normal forms. A name is
worked out when it is asked for. None is missing, or unknown.
"""

import math
import operator
from fractions import Fraction

from rulebridge.model import conditions as c
from rulebridge.model import derived as d
from rulebridge.model import formulas as f

_COMPARE = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class TooCloseError(Exception):
    """Under `closest`, the answer turns on how a distance is rounded."""


def decide(model, row):
    """The value of each let, target and output, in the order of the file."""
    case = _Case(model, row)
    return {name: case.value(name, None) for name in case.step}


def deciding_rule(model, row):
    """The main decision's. Under `sum` and `all`, a list."""
    names = [model.names[position] for position in _Case(model, row).positions(model)]
    return names if model.policy in ("sum", "all") else next(iter(names), None)


def logistic_probability(model, row):
    """That of the class on the main decision's `probability` line."""
    case = _Case(model, row)
    argument = case.value(model.probability.argument, model.name)
    if argument is None or not case.positions(model):
        return None
    return 0.0 if argument < -700 else 1 / (1 + math.exp(-argument))


def _round(number, digits=0):
    if digits > 0:
        return _round(number * 10.0**digits) / 10.0**digits
    if digits < 0:
        return _round(number / 10.0**-digits) * 10.0**-digits
    return math.copysign(math.floor(abs(Fraction(number)) + Fraction(1, 2)), number)


def _years(start, end):
    return float(end.year - start.year - ((end.month, end.day) < (start.month, start.day)))


_FUNCTIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if b else None,
    "abs": abs,
    "min": min,
    "max": max,
    "floor": lambda number: float(math.floor(number)),
    "round": _round,
    "days": lambda start, end: float((end - start).days),
    "years": _years,
}


def _applied(function, *values):
    return None if None in values else function(*values)


def _enough(truths, weights, needed):
    """Whether the true ones reach `needed`. `and` and `or` are two cases of it."""
    pairs = list(zip(truths, weights, strict=True))
    if sum(weight for truth, weight in pairs if truth) >= needed:
        return True
    return None if sum(weight for truth, weight in pairs if truth is not False) >= needed else False


class _Case:
    def __init__(self, model, row):
        self.row = row
        self.columns = {attribute.name: attribute for attribute in model.attributes}
        self.step, self.declared, self.known = {}, {}, {}
        for step in (*model.steps, model):
            self.step[step.name] = step
            if not isinstance(step, d.Let):
                self.declared[step.name] = (step.target.kind, step.target.classes, None)
                for output in step.outputs:
                    self.step[output.name] = step
                    self.declared[output.name] = (
                        output.attribute.kind,
                        output.attribute.values,
                        None,
                    )

    def is_column(self, name, inside):
        """`inside` is the decision in which the name stands, where its target means a column."""
        return name == inside or name not in self.step

    def type_of(self, name, inside):
        """The kind, the listed values and the range."""
        if name in self.columns and self.is_column(name, inside):
            column = self.columns[name]
            return column.kind, column.values, column.range
        return self.declared.get(name, (None, (), None))

    def value(self, name, inside):
        if isinstance(name, d.Inline):
            return self.work_out(name.definition, inside)
        if self.is_column(name, inside):
            cell = self.row.get(name)
            if cell is None or cell == "" or cell != cell:
                return None
            return float(cell) if self.columns[name].kind == "number" else cell
        if name not in self.known:
            step = self.step[name]
            is_let = isinstance(step, d.Let)
            self.known[name] = (
                self.work_out(step.definition, None) if is_let else self.give(step, name)
            )
        return self.known[name]

    def work_out(self, node, inside):
        def each(nodes):
            return [self.work_out(own, inside) for own in nodes]

        match node:
            case f.Number(number):
                return float(number)
            case f.Day(day):
                return day
            case f.Absent():
                return None
            case f.Reference(name):
                return self.value(name, inside)
            case f.Negative(operand):
                return _applied(operator.neg, *each([operand]))
            case f.Operation(sign, operands):
                result, *others = each(operands)
                for other in others:
                    result = _applied(_FUNCTIONS[sign], result, other)
                return result
            case f.Call("if_missing", arguments):
                first, other = each(arguments)
                return other if first is None else first
            case f.Call(function, arguments):
                return _applied(_FUNCTIONS[function], *each(arguments))
            case d.Relation(left, op, right):
                return _applied(_COMPARE[op], *each([left, right]))
            case d.TextTest(name, match, part):
                tests = {"starts with": str.startswith, "ends with": str.endswith}
                return _applied(tests.get(match, operator.contains), self.value(name, inside), part)
            case d.Has(name, item):
                return item in self.value(name, inside)
            case c.Not(part):
                return _applied(operator.not_, *each([part]))
            case c.And(parts) | c.Or(parts):
                needed = len(parts) if isinstance(node, c.And) else 1
                return _enough(each(parts), [1] * len(parts), needed)
            case c.AtLeast(needed, members):
                truths = each(member.condition for member in members)
                return _enough(truths, [member.weight for member in members], needed)
        return self.test(node, self.value(node.attribute, inside), inside)

    def test(self, test, value, inside):
        if isinstance(test, c.Missing):
            return (value is None) != test.negated
        if value is None:
            return None
        if isinstance(test, c.OneOf):
            return (value in test.values) != test.negated
        if isinstance(test, c.Between):
            pairs = [(test.low, test.low_op, value), (value, test.high_op, test.high)]
        else:
            pairs = [(value, test.op, test.value)]
        kind, levels, _ = self.type_of(test.attribute, inside)
        if kind == "ordered" and pairs[0][1] not in ("=", "!="):
            if value not in levels:
                return False
            pairs = [(levels.index(a), op, levels.index(b)) for a, op, b in pairs]
        return all(_COMPARE[op](a, b) for a, op, b in pairs)

    def give(self, decision, name):
        def taken(value):
            if isinstance(value, d.Inline):
                return self.value(value, decision.name)
            return float(value) if decision.policy == "sum" else value

        positions = self.positions(decision)
        outcomes = [[*decision.rules, decision.default][position] for position in positions]
        given = [
            taken(each.label if name == decision.name else dict(each.outputs).get(name))
            for each in outcomes
        ]
        if decision.policy == "all":
            return given
        if decision.policy != "sum" or positions == [len(decision.rules)]:
            return next(iter(given), None)
        total = taken(decision.start.value if decision.start else 0)
        for term in given:
            total = _applied(operator.add, total, term)
        return total

    def positions(self, decision):
        """Of the rules that have a part in the answer. `otherwise` comes after the last."""
        rules, otherwise = decision.rules, [len(decision.rules)] if decision.default else []
        if decision.policy == "closest":
            return self.closest(decision) or otherwise
        fired = [n for n, rule in enumerate(rules) if self.work_out(rule.condition, decision.name)]
        if fired and decision.policy == "vote":
            winner = max(
                decision.target.classes,
                key=lambda label: sum(rules[n].weight for n in fired if rules[n].label == label),
            )
            return [
                max((n for n in fired if rules[n].label == winner), key=lambda n: rules[n].weight)
            ]
        return (fired[:1] if decision.policy == "first" else fired) or otherwise

    def closest(self, decision):
        scores = [self.similarity(rule.condition, decision.name) for rule in decision.rules]
        best = max(scores)
        rivals = [score for score in (*scores, 0) if abs(score - best) < 1e-9]
        if len(rivals) > 1 and any(Fraction(score).denominator > 10**6 for score in rivals):
            raise TooCloseError
        return [] if best < 0 and decision.default else [scores.index(best)]

    def similarity(self, like, inside):
        """The relative one, as an exact fraction."""
        if not isinstance(like, c.Like):
            return 1 if self.work_out(like, inside) else -1
        distances = [(trait, self.distance(trait.condition, inside)) for trait in like.traits]
        distances = [(trait, distance) for trait, distance in distances if distance is not None]
        weighed = [(trait.weight, distance) for trait, distance in distances if trait.weight]
        total = sum(weight for weight, _ in weighed) or 1
        similarity = 1 - Fraction(sum(weight * distance for weight, distance in weighed)) / total
        required = (trait.condition for trait, _ in distances if trait.weight is None)
        if not all(self.work_out(condition, inside) for condition in required):
            similarity = 0
        threshold = like.threshold
        if similarity < threshold:
            return (similarity - threshold) / threshold
        return 1 if threshold == 1 else (similarity - threshold) / (1 - threshold)

    def distance(self, test, inside):
        """From a member that is one test and no range. None if the member is ignored."""
        value, holds = self.value(test.attribute, inside), self.work_out(test, inside)
        kind, levels, ends = self.type_of(test.attribute, inside)
        if isinstance(test, c.Missing) or not (levels or ends):
            return 0 if holds else 1
        if levels:
            tried, here = range(len(levels)), levels.index(value) if value in levels else None
            allowed = [rank for rank in tried if self.test(test, levels[rank], inside)]
            if len(allowed) == len(levels):
                return None
            if kind != "ordered" or not allowed:
                return 0 if holds else 1
        else:
            allowed = list(
                map(Fraction, test.values if isinstance(test, c.OneOf) else [test.value])
            )
            tried = [*ends, *allowed, (allowed[0] + allowed[-1]) / 2]
            tried = [number for number in tried if ends[0] <= number <= ends[1]]
            if all(self.test(test, number, inside) for number in tried):
                return None
            here = None if value is None else Fraction(value)

        def gap(place):
            if not levels and self.test(test, place, inside):
                return 0
            return min((abs(place - other) for other in allowed), default=0)

        widest = max(map(gap, tried))
        if here is None or not widest:
            return 0 if holds and here is not None else 1
        return min(Fraction(gap(here)) / widest, 1)
