"""Engines: running an export for real, on rows of our choosing.

An engine is a subclass of `Engine` and a line in `ENGINES`. It imports its driver when it starts.
"""

from collections.abc import Mapping
from pkgutil import resolve_name

from rulebridge.diagnostics import choose
from rulebridge.engines.engine import Answer, Engine, EngineError, MissingEngineError, Row

__all__ = ["ENGINES", "Answer", "Engine", "EngineError", "MissingEngineError", "Row", "find"]

#: Each target's engines, the preferred one first. An SQL engine has its dialect's name.
ENGINES: Mapping[str, Mapping[str, str]] = {
    "sql": {
        "sqlite": "sql.sqlite:Sqlite",
        "duckdb": "sql.duckdb:DuckDb",
        "postgres": "sql.postgres:Postgres",
        "mysql": "sql.mysql:MySql",
        "spark": "sql.spark:Spark",
    },
    "python": {"python": "python:Python"},
    "javascript": {"node": "node:Node"},
    "prolog": {"swipl": "prolog:SwiProlog", "gprolog": "prolog:GnuProlog"},
    "clips": {"clipspy": "clips:ClipsPy", "clips": "clips:ClipsShell"},
    "pmml": {"jpmml": "jpmml:Jpmml"},
    "dmn": {"feelin": "feelin:Feelin"},
}


def find(target: str, name: str | None = None) -> Engine:
    """The named engine, or the first one for `target` that is installed. It is not yet started."""
    homes = choose(target, ENGINES, "export target")
    wanted = homes.values() if name is None else [choose(name, homes, f"{target} engine")]
    engines: list[Engine] = [resolve_name(f"{__name__}.{home}")() for home in wanted]
    return next((each for each in engines if not each.lacks()), engines[0])
