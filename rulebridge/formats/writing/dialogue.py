"""What an interactive export can ask."""

from rulebridge._support.diagnostics import quote
from rulebridge.formats.writing.writer import Writer
from rulebridge.model import And, Model, tests_in, values_in


def refuse_line_ends(writer: Writer) -> None:
    model = writer.model
    conditions = [c for position in range(len(model.rules)) for c in model.conditions_of(position)]
    for test in tests_in(And(tuple(conditions))):
        for value in values_in(test):
            if "\n" in str(value):
                raise writer.refusal(
                    f"cannot ask for {quote(value)}, since an answer is one line",
                    "take the line end out of the value, or export without `--interactive`",
                )


def instructions(model: Model) -> list[str]:
    """How to answer, as the dialogue says at its start."""
    lines = [
        "Type unknown, or nothing, for a missing value. Type why to see the rule being tried.",
        'Put a value in double quotes to give it just as it is, listed or not: "why".',
    ]
    if any({"unknown", "why"} & set(attribute.values) for attribute in model.attributes):
        lines.append("Where unknown or why is listed, it means that value: type nothing, or why?")
    return lines
