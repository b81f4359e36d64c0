"""What an interactive export can ask."""

from collections.abc import Iterator

from rulebridge._support.diagnostics import quote
from rulebridge.formats.writing.writer import Writer
from rulebridge.model import And, Condition, Model, TextTest, Value, tests_in, values_in


def refuse_line_ends(writer: Writer) -> None:
    """The writer's model may be a whole rule base. Only its inputs are asked for."""
    model = writer.model
    for name, value in _tested_values(model):
        if name in model.attribute and "\n" in str(value):
            raise writer.refusal(
                f"cannot ask for {quote(value)}, since an answer is one line",
                "take the line end out of the value, or export without `--interactive`",
            )


def _tested_values(model: Model) -> Iterator[tuple[str, Value]]:
    """Each value that a step tests for, after the name that it tests."""
    for step in [model] if model.is_flat else model.chain.steps:
        if isinstance(step, Model):
            decision = step
        elif isinstance(step.definition, Condition):
            decision = model.chain.as_decision(step)
        else:
            if isinstance(step.definition, TextTest):
                yield step.definition.attribute, step.definition.text
            continue
        for position in range(len(decision.rules)):
            for test in tests_in(And(tuple(decision.conditions_of(position)))):
                yield from ((test.attribute, value) for value in values_in(test))


def instructions(model: Model) -> list[str]:
    """How to answer, as the dialogue says at its start. `model` may be a whole rule base."""
    lines = [
        "Type unknown, or nothing, for a missing value. Type why to see the rule being tried.",
        'Put a value in double quotes to give it just as it is, listed or not: "why".',
    ]
    if any({"unknown", "why"} & set(attribute.values) for attribute in model.attributes):
        lines.append("Where unknown or why is listed, it means that value: type nothing, or why?")
    return lines
