"""The AST as rule text. Parsing the result gives an equal AST."""

from collections.abc import Callable, Container, Iterable
from dataclasses import asdict, replace

from rulebridge.language.spelling import spell, spell_reference, spell_rule_name
from rulebridge.model import (
    Aim,
    And,
    AtLeast,
    Attribute,
    Between,
    Compare,
    Condition,
    Costs,
    Counted,
    Counts,
    Default,
    Expectation,
    Has,
    Inline,
    Kind,
    Let,
    Like,
    Missing,
    Model,
    Not,
    OneOf,
    Op,
    Or,
    Output,
    Policy,
    Predicate,
    Probability,
    Relation,
    Rule,
    Start,
    Step,
    Target,
    TextTest,
    Value,
)
from rulebridge.model.decision import Result
from rulebridge.model.formulas import (
    Call,
    Day,
    Formula,
    Negative,
    Number,
    Operation,
    Precedence,
    Reference,
    precedence_of,
)

_Setting = Target | Policy | Aim | Costs | Counted | Start | Output | Probability
Statement = Attribute | Let | _Setting | Rule | Default | Expectation


def print_model(model: Model, statement: Callable[[Statement], str] | None = None) -> str:
    """`statement` is called for each line that is no comment, in place of `print_statement`."""
    # Rules that are only read and run need no jinja2.
    from rulebridge._support.templating import render

    return render(
        "rules.j2",
        model=model,
        is_let=lambda step: isinstance(step, Let),
        statement=statement or (lambda node: print_statement(node, model)),
        comment=lambda text: f"# {text}".rstrip(),
    )


def print_decision(model: Model, steps: tuple[Step, ...]) -> str:
    """Just these steps and the main decision, as they stand in a file of several."""
    alone = Model.of(model.main, attributes=(), steps=steps, quoted_words=model.needs_quotes)
    return print_model(alone) if steps else print_model(alone).replace("\n\n", "\n", 1)


def print_statement(node: Statement, model: Model) -> str:
    """One line, without comments."""
    names = model.needs_quotes
    match node:
        case Target(name, classes, kind):
            is_typed = classes or node.is_number
            return f"target {spell(name)}" + (
                f": {_type(Attribute(name, kind, classes))}" if is_typed else ""
            )
        case Attribute(question=question):
            asked = "" if question is None else f" ask {spell(question, quoted=True)}"
            return f"attribute {spell(node.name)}: {_type(node)}{asked}"
        case Let():
            return f"let {spell(node.name)} = {print_definition(node, names)}"
        case Start(value):
            return f"start {spell(value)}"
        case Output(attribute):
            return f"output {spell(node.name)}: {_type(attribute)}"
        case Probability(label, argument):
            return f"probability {spell(label)} = logistic({argument})"
        case Policy():
            return f"policy {node}"
        case Aim():
            return print_aim(node)
        case Costs(by_class):
            return f"costs {print_counts(by_class)}"
        case Counted():
            return print_counted(node)
        case Expectation(label, row):
            cells = ", ".join(f"{spell(name)} = {_value(cell, names)}" for name, cell in row)
            results = [f"{spell(name)} = {print_result(own, names)}" for name, own in node.results]
            expected = ", ".join(results if label is None else [spell(label), *results])
            return f"expect {expected}" + (f" when {cells}" if row else "")
        case Default():
            words = ["otherwise", spell(node.label)]
        case Rule(condition):
            words = ["locked"] if node.locked else []
            if node.name:
                words.append(f"{spell_rule_name(node.name)}:")
            if not (isinstance(condition, Like) and condition.exemplar):
                words.append("if")
            words += [print_condition(condition, names), "then", spell(node.label)]
            if node.weight != 1:
                words.append(f"weight {node.weight}")
    if node.outputs:
        given = (f"{spell(name)} = {_value(value, names)}" for name, value in node.outputs)
        words.append(f"with {', '.join(given)}")
    return " ".join([*words, print_counts(node.counts)] if node.counts else words)


def print_bare(outcome: Rule | Default, model: Model) -> str:
    """A rule or the default, without its name, lock and counts."""
    if isinstance(outcome, Rule):
        outcome = replace(outcome, name=None, locked=False)
    return print_statement(replace(outcome, counts=()), model)


def print_result(result: Result, names: Container[str] = ()) -> str:
    if isinstance(result, tuple):
        return f"[{', '.join(print_result(item, names) for item in result)}]"
    return "missing" if result is None else _value(result, names)


def print_definition(let: Let, names: Container[str] = ()) -> str:
    """What stands after the `=`."""
    if isinstance(let.name, Inline):
        return str(let.name)
    if isinstance(let.definition, Condition):
        return print_condition(let.definition, names)
    assert isinstance(let.definition, Formula)
    return print_formula(let.definition)


def print_inline(definition: Formula | Predicate) -> str:
    """In a spelling that means the same whatever names the file has."""
    match definition:
        case Relation(left, Op.EQ | Op.NE as op, Reference(name)):
            return f"{print_formula(left)} {op} {spell_reference(name, quoted=True)}"
        case Relation(left, op, right):
            return f"{print_formula(left)} {op} {print_formula(right)}"
        case TextTest(name, match, text):
            return f"{spell(name)} {match} {spell(text, quoted=True)}"
        case Has():
            return print_has(definition, quoted=True)
    return print_formula(definition)


def print_has(test: Has, *, quoted: bool = False) -> str:
    return f"{spell(test.attribute)} has {spell(test.value, quoted=quoted)}"


def print_formula(formula: Formula) -> str:
    def operand(inner: Formula, least: int) -> str:
        text = print_formula(inner)
        return text if precedence_of(inner) >= least else f"({text})"

    match formula:
        case Number() | Day():
            return spell(formula.value)
        case Reference(name):
            return spell_reference(name)
        case Negative(inner):
            return f"-{operand(inner, Precedence.ATOM)}"
        case Operation(operator, (first, *later)):
            own = precedence_of(formula)
            operands = [operand(first, own), *(operand(inner, own + 1) for inner in later)]
            return f" {operator} ".join(operands)
        case Call(function, arguments):
            return f"{function}({', '.join(map(print_formula, arguments))})"
    raise AssertionError(f"rule text has no spelling for {formula}")


def print_aim(aim: Aim) -> str:
    def written(given: Value | tuple[str, ...]) -> str:
        return f"[{', '.join(map(spell, given))}]" if isinstance(given, tuple) else spell(given)

    parts = {name: given for name, given in asdict(aim).items() if given not in (None, ())}
    # A line needs a part, even where it asks for nothing.
    parts = parts or {"increasing": ()}
    return "aim " + ", ".join(f"{name} = {written(given)}" for name, given in parts.items())


def print_counted(counted: Counted) -> str:
    return f"counted {spell(counted.text, quoted=True)}"


def print_counts(counts: Counts) -> str:
    return "[" + ", ".join(f"{spell(label)} {rows}" for label, rows in counts) + "]"


def print_condition(condition: Condition | Like, names: Container[str] = ()) -> str:
    """Write a condition. Text values that are among `names` get quotes."""

    def inside(part: Condition, bracketed: type | tuple[type, ...]) -> str:
        text = print_condition(part, names)
        return f"({text})" if isinstance(part, bracketed) else text

    match condition:
        case Compare(Inline(kind=Kind.BOOLEAN) as test, op, value):
            return f"{'' if value is (op is Op.EQ) else 'not '}{test}"
        case OneOf(Inline(kind=Kind.BOOLEAN) as test, values, negated):
            sides = [
                f"{'' if own else 'not '}{test}"
                for own in (True, False)
                if (own in values) != negated
            ]
            return (
                sides[0] if len(sides) == 1 else f"({test} {'or' if sides else 'and'} not {test})"
            )
        case Missing(Inline(kind=Kind.BOOLEAN) as test, negated):
            return f"({test}) is {'not ' if negated else ''}missing"
        case Compare(name, op, value):
            return f"{spell(name)} {op} {_value(value, names)}"
        case Between(name, low, low_op, high_op, high):
            return f"{_value(low, names)} {low_op} {spell(name)} {high_op} {_value(high, names)}"
        case OneOf(name, values, negated):
            return f"{spell(name)} {'not in' if negated else 'in'} {_set(values, names)}"
        case Missing(name, negated):
            return f"{spell(name)} is {'not ' if negated else ''}missing"
        case Not(part):
            return f"not {inside(part, (And, Or))}"
        case And(parts):
            return " and ".join(inside(part, (And, Or)) for part in parts)
        case Or(parts):
            return " or ".join(inside(part, (And, Or)) for part in parts)
        case AtLeast(needed, members):
            listed = (inside(m.condition, ()) + _weight(m.weight) for m in members)
            return f"at least {needed} of ({', '.join(listed)})"
        case Like(traits, threshold, exemplar):
            listed = (inside(t.condition, ()) + _weight(t.weight) for t in traits)
            text = f"({', '.join(listed)})"
            return f"exemplar {text}" if exemplar else f"like {text} by {threshold}"


def _weight(weight: int | None) -> str:
    return "" if weight == 1 else f": {weight or 'required'}"


def _value(value: Value, names: Container[str]) -> str:
    return spell(value, quoted=value in names)


def _set(values: Iterable[Value], names: Container[str] = ()) -> str:
    return "{" + ", ".join(_value(value, names) for value in values) + "}"


def _type(attribute: Attribute) -> str:
    if attribute.kind is Kind.ORDERED:
        return " < ".join(map(spell, attribute.values))
    if attribute.kind is Kind.NOMINAL:
        return _set(attribute.values)
    word = (attribute.scale or attribute.kind).value
    return word if attribute.range is None else f"{word} {attribute.range[0]}..{attribute.range[1]}"
