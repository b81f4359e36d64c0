"""One row's leading reasons."""

from typing import cast

from rulebridge.analysis.explain.parts import Reason, RuleResult
from rulebridge.analysis.explain.trace import Trace
from rulebridge.analysis.reasons import Side, sides_of, sum_behind
from rulebridge.language.printer import print_condition
from rulebridge.model import Inline, Model


def leading_reasons(model: Model, trace: Trace, deciding: RuleResult | None) -> tuple[Reason, ...]:
    """From the greatest down. Of equal ones, constants come first, and then the earlier rule."""
    total = sum_behind(model)
    if total is None or total.name in trace.open or trace.values[total.name] is None:
        return ()
    sign = _sign(trace, total, deciding)
    ranked = []
    for name, rule, fires in zip(total.names, total.rules, trace.case(total).parts, strict=False):
        if fires and sign * (points := cast(float, trace.value_of(rule.label))) > 0:
            reason = Reason(name, points, print_condition(rule.condition, total.needs_quotes))
            ranked.append(((-abs(points), isinstance(rule.label, Inline)), reason))
    return tuple(reason for _, reason in sorted(ranked, key=lambda pair: pair[0]))


def _sign(trace: Trace, total: Model, deciding: RuleResult | None) -> int:
    """1 if the answer came from a high sum, -1 if from a low one, and otherwise 0."""
    main = trace.chain.main
    if main is total:
        side = Side.FROM_START
    elif deciding is None:
        side = Side.NEITHER
    else:
        side = sides_of(main, total.name)[main.names.index(deciding.name)]
    if side is not Side.FROM_START:
        return {Side.HIGHER: 1, Side.LOWER: -1, Side.NEITHER: 0}[side]
    start = None if trace.is_open(total.start_value) else trace.value_of(total.start_value)
    if start is None:
        return 0
    return int(trace.values[total.name] > start) - int(trace.values[total.name] < start)
