"""`rulebridge evaluate`."""

from typing import Any

import click

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    json_option,
    load_rule_text,
    show,
    target_option,
    write,
    write_json,
)
from rulebridge.cli.tables import open_source, table_options
from rulebridge.formats.loading import load
from rulebridge.ruleset import recounted


@click.command()
@click.argument("rules")
@click.argument("data")
@target_option
@click.option("--update", is_flag=True, help="Write the counts on DATA into RULES.")
@json_option
@table_options
def evaluate(
    rules: str, data: str, target: str | None, update: bool, as_json: bool, **options: Any
) -> None:
    """Score RULES on DATA, a table of any size with known classes.

    Shows accuracy, each class's precision and recall, the confusion table and each rule's record.

    \b
    rulebridge evaluate loans.rules march.csv
    rulebridge evaluate loans.rules bank.db --query "SELECT * FROM loans WHERE year = 2026"
    """
    ruleset = load_rule_text(rules) if update else load(rules)
    model, target = ruleset.model, target or ruleset.target

    from rulebridge.runtime.scores import evaluate_tally

    source = open_source(data, options)
    try:
        source.resolve(target)
    except RulebridgeError as error:
        advice = "`--target` names the true classes, and `predict` answers rows that have none"
        raise RulebridgeError(f"{error}; {advice}") from None
    scores = evaluate_tally(model, source.tally(model, target), target)
    if update and (text := str(recounted(ruleset, scores))) != str(ruleset):
        write(text, rules)
        messages().say(f"updated the counts in {rules}")
    if as_json:
        write_json(scores.to_dict())
    else:
        show(scores)
