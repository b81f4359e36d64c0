"""A formula on one row: the values that went into it, and why it is missing if it is."""

from collections.abc import Iterator

from rulebridge.analysis.explain.parts import Working
from rulebridge.analysis.explain.trace import Trace
from rulebridge.language.printer import print_definition, print_formula
from rulebridge.language.spelling import spell
from rulebridge.model import Condition, Has, Let, Relation, TextTest
from rulebridge.model.derived import written_names
from rulebridge.model.formulas import Formula, Operation, Operator, Reference, inner_formulas


def working(trace: Trace, let: Let) -> Working:
    operands = {
        str(name): trace.values[name] for name in written_names(let.uses) if name not in trace.open
    }
    causes: tuple[str, ...] = ()
    is_settled = let.name not in trace.open
    value = trace.values[let.name] if is_settled else None
    if is_settled and value is None:
        found = (cause for formula in _formulas_in(let) for cause in _causes(trace, formula))
        causes = tuple(dict.fromkeys(found))
    text = print_definition(let, trace.chain.main.needs_quotes)
    return Working(text, value, operands, causes, is_settled)


def _formulas_in(let: Let) -> tuple[Formula, ...]:
    definition = let.definition
    if isinstance(definition, Relation):
        return definition.left, definition.right
    if isinstance(definition, TextTest):
        return (Reference(definition.attribute),)
    return () if isinstance(definition, Condition | Has) else (definition,)


def _causes(trace: Trace, formula: Formula) -> Iterator[str]:
    """The innermost reasons why a formula is missing."""
    if trace.waits_for(formula) is not None or not trace.is_missing(formula):
        return
    if isinstance(formula, Reference):
        yield f"{spell(formula.attribute)} is missing"
    for part in inner_formulas(formula):
        yield from _causes(trace, part)
    if isinstance(formula, Operation) and formula.operator is Operator.DIVIDE:
        for divisor in formula.operands[1:]:
            if trace.number(divisor) == 0:
                yield f"the divisor {print_formula(divisor)} is 0"
