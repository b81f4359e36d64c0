"""Where a database is. No part of a URL goes into a message, since any may be of a password."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from rulebridge._support.diagnostics import RulebridgeError, listing, quote, suggest

_KINDS = {
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "postgresql": "postgres",
    "postgres": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
}
_SUFFIXES = {".db", ".ddb", ".duckdb", ".sqlite", ".sqlite3"}
#: SQLAlchemy's URLs name a driver after the plus.
_SCHEME = re.compile(r"([a-z]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(
    r"(?:\[(?P<numeric>[\w:.%]+)\]|(?P<host>[^:/?#@]*))(?::(?P<port>\d{1,5}))?", re.ASCII
)
_SERVER = re.compile(
    r"(?:(?P<user>[^:/?#]*)(?::(?P<password>[^/?#]*))?@)?"
    r"(?P<hosts>[^/?#@]*)"
    r"(?:/(?P<dbname>[^?#@]*))?(?:\?(?P<options>\w+=[^&#@]*(?:&\w+=[^&#@]*)*))?",
    re.ASCII,
)
_MEANT_AS_URL = re.compile(r"://|\w\w:.*@|\b(password|pwd) *=", re.IGNORECASE | re.DOTALL)
_FORM = (
    # A colon straight after HOST would be taken for the start of a password, and the rest hidden.
    "write it like `postgresql://HOST/DATABASE`, with `USER:PASSWORD@` before the host and `:PORT` "
    "after it; in a name or password, write @ / ? # & % as %40 %2F %3F %23 %26 %25"
)


@dataclass(frozen=True)
class Address:
    """`kind` is the name of an SQL dialect. `settings` have the names that libpq gives them."""

    kind: str
    path: Path | None = None
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)

    def checked(self, known: Collection[str]) -> dict[str, str]:
        if not self.settings.keys() <= set(known):
            raise RulebridgeError(
                "the database URL has an unknown option",
                f"the options are {listing(map(quote, sorted(known)), 60)}; "
                "in a password, write & as %26",
            )
        return dict(self.settings)

    def without_secrets(self, text: str) -> str:
        for key, value in self.settings.items():
            text = text.replace(value, "***") if "password" in key else text
        return text


def address_of(where: object) -> Address | None:
    """None unless `where` is a URL or the file of a database."""
    if not isinstance(where, str | os.PathLike):
        return None
    text = os.fspath(where)
    url = _SCHEME.fullmatch(text.strip())
    if url and (kind := _KINDS.get(url[1].lower())):
        return _file(kind, url[2]) if kind in ("sqlite", "duckdb") else _server(kind, url[2])
    if _MEANT_AS_URL.search(text) and not os.path.exists(text):  # noqa: PTH110 (any text)
        raise RulebridgeError(
            "this is neither a file nor the URL of a database that rulebridge reads",
            f"a URL starts with {listing(f'`{scheme}://`' for scheme in _KINDS)}",
        )
    path = Path(text)
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        return None
    # Both databases go by `.db`.
    with _existing(path).open("rb") as file:
        return Address("duckdb" if file.read(12)[8:] == b"DUCK" else "sqlite", path)


def _file(kind: str, rest: str) -> Address:
    if not rest.startswith("/") or "?" in rest:
        raise RulebridgeError(
            "the database URL is not that of a file",
            f"write `{kind}:///relative/path` or `{kind}:////absolute/path`, with no options",
        )
    return Address(kind, _existing(Path(unquote(rest[1:]))))


def _existing(path: Path) -> Path:
    if not path.is_file() or not os.access(path, os.R_OK):
        raise RulebridgeError(
            f"cannot read the database {path}",
            "check the spelling of the path, and its permissions",
        )
    return path


def _server(kind: str, rest: str) -> Address:
    url = _SERVER.fullmatch(rest)
    if not url or "\0" in unquote(rest):
        raise RulebridgeError("the database URL is malformed", _FORM)
    parts = url.groupdict()
    parts |= _hosts(kind, parts.pop("hosts"))
    options = (option.partition("=") for option in (parts.pop("options") or "").split("&"))
    parts |= {key: value for key, _, value in options}
    # An unset shell variable would otherwise turn off the check that the option asks for.
    if any(key.startswith("ssl") and not value for key, value in parts.items()):
        raise RulebridgeError(
            "the database URL has an option for TLS without a value", "give one, or leave it out"
        )
    return Address(kind, None, {key: unquote(value) for key, value in parts.items() if value})


def _hosts(kind: str, text: str) -> dict[str, str]:
    """libpq takes several, and tries them in turn. It wants their names and their ports apart."""
    names, ports = [], []
    for piece in text.split(",") if kind == "postgres" else [text]:
        host = _HOST.fullmatch(piece)
        if not host:
            raise RulebridgeError("the database URL is malformed", _FORM)
        names.append(host["numeric"] or host["host"])
        ports.append(host["port"] or "")
    return {"host": ",".join(names), "port": ",".join(ports) if any(ports) else ""}


def table_path(table: str | None, tables: list[str], title: str) -> list[str]:
    """The table's name, after its schema if it has one. `tables` are those that need no schema."""
    if table is None:
        if len(tables) == 1:
            return tables
        raise RulebridgeError(
            f"the {title} database needs `--table NAME` or `--query SQL`",
            f"its tables are {listing(map(quote, tables))}" if tables else "it has no tables",
        )
    if table in tables:
        return [table]
    if "." in table.strip("."):
        return table.split(".")
    alike = [name for name in tables if name.casefold() == table.casefold()]
    if len(alike) == 1:
        return alike
    raise RulebridgeError(
        f"there is no table {quote(table)} in the {title} database",
        suggest(table, tables, "tables"),
    )
