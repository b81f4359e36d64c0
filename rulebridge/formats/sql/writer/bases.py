"""The code of a whole rule base: one expression, or a query that adds columns to a table."""

from rulebridge._support.diagnostics import log, quote
from rulebridge.formats.sql.writer.columns import Added
from rulebridge.formats.sql.writer.layouts import Layout
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.formats.sql.writer.steps import Steps


def expression_of(write: Sql, layout: type[Layout]) -> Layout:
    """The main decision, over bare column names."""
    columns = {name: write.identifier(name) for name in write.model.inputs}
    written = Steps(write, columns, traced=False)
    results = {"": written.marks[written.chain.main.name]}
    written.tag(results.values())
    laid_out = layout(write, written.values, results, None, "")
    if laid_out.layers and not layout.has_expression:
        raise write.refusal(
            "cannot name the steps of these rules inside one expression",
            "add `--table NAME` (`table=` in Python) for a whole query",
        )
    return laid_out


def query_of(
    write: Sql, layout: type[Layout], source: str, *, rule: bool, probabilities: bool, steps: bool
) -> tuple[Layout, list[str]]:
    """The query, and the names of the columns that it adds."""
    added = Added.by(write)
    table = f"{added.given}." if layout.qualifies_columns else ""
    columns = {name: table + write.identifier(name) for name in write.model.inputs}
    written = Steps(write, columns, traced=rule or probabilities)
    main = written.chain.main

    def named(keys: list[str]) -> dict[str, str]:
        for key in keys:
            if (name := added.results[key]) != str(key):
                log.warning(f"the name {quote(key)} is taken, so its column is {quote(name)}")
        return {added.results[key]: written.marks[key] for key in keys}

    outputs = [output.name for output in main.outputs]
    results = {added.prediction: written.marks[main.name], **named(outputs)}
    if rule or probabilities:
        results[added.rule] = written.main.rule()
    if probabilities:
        shares = written.main.probabilities()
        results.update(zip(added.probabilities.values(), shares, strict=True))
    if steps:
        results.update(named([key for key in written.chain.results if key not in outputs]))
    selected = {write.identifier(name): sql for name, sql in results.items()}
    written.tag(selected.values())
    return layout(write, written.values, selected, source, added.given), list(results)
