"""SQL: one expression over bare column names, or a query or view around it."""

from collections.abc import Mapping
from functools import partial

from rulebridge._support.diagnostics import RulebridgeError, choose, log, quote, require_text
from rulebridge._support.templating import render
from rulebridge.formats import tags
from rulebridge.formats.sql import dbt, vocabulary
from rulebridge.formats.sql.writer.bases import expression_of, query_of
from rulebridge.formats.sql.writer.columns import Added
from rulebridge.formats.sql.writer.dialects import BigQuery, DuckDb, MySql, Snowflake, Spark, TSql
from rulebridge.formats.sql.writer.layouts import LAYOUTS
from rulebridge.formats.sql.writer.postgres import Postgres
from rulebridge.formats.sql.writer.sqlite import Sqlite
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import ALL, Model

DIALECTS: Mapping[str, type[Sql]] = {
    "sqlite": Sqlite,
    "duckdb": DuckDb,
    "postgres": Postgres,
    "mysql": MySql,
    "spark": Spark,
    "bigquery": BigQuery,
    "snowflake": Snowflake,
    "tsql": TSql,
}
DEFAULT_DIALECT = "sqlite"


def export_sql(
    model: Model,
    *,
    dialect: str = DEFAULT_DIALECT,
    table: str | None = None,
    view: str | None = None,
    rule: bool = False,
    probabilities: bool = False,
    steps: bool = False,
    name: str | None = None,
) -> str:
    """The bare expression or, given `table` a whole query.

    `table` is `name`, `schema.name`, or dbt's `{{ ref('name') }}` or `{{ source('a', 'b') }}`.
    `view` makes a view of the query. `rule`, `probabilities` and `steps` add columns to it.
    """
    require_text(table=table, view=view)
    if name is not None:
        raise RulebridgeError(
            "the sql export defines nothing that `--name` could name",
            "name a view with `--table TABLE --view NAME` (`table=` and `view=` in Python)",
        )
    options = {"view": view, "rule": rule, "probabilities": probabilities, "steps": steps}
    for option, given in options.items():
        if given and not table:
            raise RulebridgeError(
                f"the option `{option}` needs a whole query, and so a table to select from",
                "add `--table NAME` (`table=` in Python)",
            )
    is_plain = model.is_classifier and not steps
    writer = choose(dialect, DIALECTS, "SQL dialect")(model)
    is_dbt = dbt.is_table(table or "")
    if view and writer.qualifies_views and not ("." in view and (is_dbt or "." in str(table))):
        raise writer.refusal("needs the dataset of a view and of its table", "write `dataset.name`")
    added, with_rule = Added.by(writer), rule or probabilities
    source = dbt.STAND_IN if is_dbt else table and _path(writer, table)
    # A result must not have two columns of one name, since a reader may take either. Where the
    # added columns come first, an engine that renames the table's in a view or subquery sees to
    # that. So does one that refuses such a view. Otherwise a guard makes the query fail.
    is_renamed = writer.renames_duplicates and (with_rule or not is_plain)
    needs_guard = not is_renamed and (writer.renames_duplicates or not view)
    settings = [writer.setting] if writer.setting else []
    if is_plain:
        names = added.names(model, rule=rule, probabilities=probabilities)
        template = partial(
            writer.render,
            "sql",
            remarks=_remarks(model, named=with_rule),
            heaviest_caption=vocabulary.HEAVIEST,
            with_rule=with_rule,
            with_probabilities=probabilities,
        )
    else:
        layout = LAYOUTS[dialect]
        laid_out, names = (
            query_of(writer, layout, source, rule=rule, probabilities=probabilities, steps=steps)
            if source
            else (expression_of(writer, layout), [])
        )
        settings += [laid_out.setting] if laid_out.setting else []
        template = partial(render, "sql/steps.j2", write=writer, code=laid_out.code(names))
    code = template(
        source=source,
        view=view and _path(writer, view),
        added=added,
        as_subquery=is_plain and is_renamed and not view,
        guarded=names if needs_guard else [],
        guard_caption=vocabulary.GUARD,
        header=_header(writer, settings, is_plain=is_plain),
    )
    code = writer.finished(code, is_query=bool(table), is_view=bool(view))
    if table and is_dbt:
        code = dbt.as_model(code, table)
    for usual, own in {"prediction": added.prediction, "rule": added.rule}.items():
        if table and own != usual and own in names:
            log.warning(f"{quote(usual)} is an attribute, so the added column is {quote(own)}")
    for setting in settings:
        log.warning(f"for this many rules, run `{setting}` in {writer.language} first")
    if not writer.tested:
        log.warning(f"the {writer.language} export follows the manual, and has never been run")
    return code


def _header(writer: Sql, settings: list[str], *, is_plain: bool) -> list[str]:
    """The footer stands here too, since a bare expression must not end in a comment."""
    model = writer.model
    lines = tags.escaped(model.header)
    lines.append(
        f"Decision rules for {model.target.name}, exported by rulebridge for {writer.language}."
    )
    if not writer.tested:
        lines.append(vocabulary.UNTESTED)
    lines += [vocabulary.SETTING + setting for setting in settings]
    summary = vocabulary.POLICY_COMMENTS[model.policy_in_effect] if is_plain else None
    lines += [summary or vocabulary.STEPS, vocabulary.MISSING]
    if any(decision.policy is ALL for decision in model.decisions):
        lines.append(vocabulary.LISTS)
    for domain, types in writer.types.items():
        if domain in model.inputs.values():
            lines.append(f"{domain.capitalize()} columns: {types}.")
    declared = tags.declarations(model) if is_plain else tags.of_attributes(model)
    return [*lines, *declared, *tags.escaped(model.footer)]


def _remarks(model: Model, *, named: bool) -> dict[str, list[str]]:
    """The comment lines of each outcome, by its name. `named` says that the code has the names."""
    is_grouped = model.policy_in_effect.is_weighted
    lines = {}
    for position, name in enumerate(model.names):
        lines[name] = tags.remarks(model, position, named=named and not is_grouped)
        if is_grouped and position < len(model.rules) and name != f"r{position + 1}":
            lines[name].append(f"@position {position + 1}")
    return lines


def _path(writer: Sql, name: str) -> str:
    if name.lstrip().startswith("{{"):
        help = "only `--table` takes Jinja: `{{ ref('name') }}` or `{{ source('schema', 'name') }}`"
        raise RulebridgeError(f"{quote(name)} is not a name", help)
    if "" in (parts := name.split(".")):
        raise RulebridgeError(f"{quote(name)} names no table", "write `name` or `schema.name`")
    return ".".join(map(writer.identifier, parts))
