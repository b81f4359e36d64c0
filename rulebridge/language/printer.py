"""The AST as rule text. Parsing the result gives an equal AST."""

from collections.abc import Container, Iterable

from rulebridge._support.templating import render
from rulebridge.language.spelling import spell, spell_rule_name
from rulebridge.model import (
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
    Kind,
    Like,
    Missing,
    Model,
    Not,
    OneOf,
    Or,
    Policy,
    Rule,
    Target,
    Value,
)

Statement = Target | Attribute | Policy | Costs | Counted | Rule | Default | Expectation


def print_model(model: Model) -> str:
    return render(
        "rules.j2",
        model=model,
        statement=lambda node: print_statement(node, model),
        comment=lambda text: f"# {text}".rstrip(),
    )


def print_statement(node: Statement, model: Model) -> str:
    """One line, without comments."""
    names = model.needs_quotes
    match node:
        case Target(name, classes):
            return f"target {spell(name)}" + (f": {_set(classes)}" if classes else "")
        case Attribute():
            return f"attribute {spell(node.name)}: {_type(node)}"
        case Policy():
            return f"policy {node}"
        case Costs(by_class):
            return f"costs {print_counts(by_class)}"
        case Counted():
            return print_counted(node)
        case Expectation(label, row):
            cells = ", ".join(f"{spell(name)} = {_value(cell, names)}" for name, cell in row)
            return f"expect {spell(label)}" + (f" when {cells}" if row else "")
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
    return " ".join([*words, print_counts(node.counts)] if node.counts else words)


def print_counted(counted: Counted) -> str:
    return f"counted {spell(counted.checksum, quoted=True)}"


def print_counts(counts: Counts) -> str:
    return "[" + ", ".join(f"{spell(label)} {rows}" for label, rows in counts) + "]"


def print_condition(condition: Condition | Like, names: Container[str] = ()) -> str:
    """Write a condition. Text values that are among `names` get quotes."""

    def inside(part: Condition, bracketed: type | tuple[type, ...]) -> str:
        text = print_condition(part, names)
        return f"({text})" if isinstance(part, bracketed) else text

    match condition:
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
