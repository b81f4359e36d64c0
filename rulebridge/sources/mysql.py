"""MySQL and MariaDB."""

import configparser
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.files import read_text
from rulebridge.formats.sql.engines.mysql import connect
from rulebridge.sources.address import Address
from rulebridge.sources.database import Server
from rulebridge.sources.source import STEP, TICKETS
from rulebridge.sources.sql import DatabaseColumn, Expression

#: The number of the character set of blobs.
_BINARY = 63

_TEXTS = ("host", "user", "unix_socket", "bind_address")
_NUMBERS = ("port", "connect_timeout")
_TLS_FILES = ("ssl_ca", "ssl_cert", "ssl_key")
_TLS_FLAGS = ("ssl_verify_cert", "ssl_verify_identity", "ssl_disabled")
_LOGIN = ("host", "user", "password", "dbname", "unix_socket", "charset", "read_default_file")
_IN_URL = _LOGIN + _NUMBERS + _TLS_FILES + _TLS_FLAGS
#: The options of a file that count, and their names here.
_IN_FILE = {
    "socket": "unix_socket",
    "database": "dbname",
    "ssl_verify_server_cert": "ssl_verify_identity",
    **{name: name for name in ("host", "user", "password", "port", "bind_address", *_TLS_FILES)},
    **{name: name for name in ("ssl", "ssl_mode", "ssl_capath", "ssl_cipher", "ssl_password")},
}
#: The flag that each `ssl-mode` of a file sets.
_TLS_MODES = {
    "disabled": "ssl_disabled",
    "required": "ssl",
    "verify_ca": "ssl_verify_cert",
    "verify_identity": "ssl_verify_identity",
}
_TRUTHS = configparser.RawConfigParser.BOOLEAN_STATES
#: Earlier versions of PyMySQL go on in plain text if the server has no TLS.
_ENFORCES_TLS = (1, 2)


class MySql(Server):
    dialect = "mysql"
    driver = ("pymysql", "pymysql")
    catalogue = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"

    def connect(self) -> None:
        self.connection = connect(**_settings_of(self.address))
        self.cleanup.callback(self._close)
        for statement in (
            "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT",
            # The server would hang up on a reader that pauses for a minute.
            "SET SESSION net_write_timeout = 86400",
        ):
            self.ask(statement)

    def _close(self) -> None:
        # The driver would first fetch all the rest of an unfinished result.
        if result := self.connection._result:
            result.unbuffered_active = False
        if self.connection.open:
            self.connection.close()

    def cause(self, error: Exception) -> str:
        return str(error.args[-1] if error.args else error)

    def subquery(self, query: str) -> str:
        # The order of a subquery is ignored, unless it has a limit.
        sorts = re.search(r"(?is)\border\s+by\b(?!.*\b(limit|fetch|offset)\b)", query)
        return f"{query}\nLIMIT {2**63 - 1}" if sorts else query

    def stream(self, sql: str) -> Any:
        from pymysql.cursors import SSCursor

        cursor = self.connection.cursor(SSCursor)
        cursor.execute(sql)
        return cursor

    def sampling(self, fields: Sequence[Expression], limit: str) -> str:
        # To number the rows, the server would first copy them all. A seeded RAND repeats itself.
        return f"{self.select(fields)} WHERE RAND({STEP}) * {TICKETS} < {limit}"

    def inspect(self) -> list[str]:
        cursor = self.connection.cursor()
        cursor.execute(f"SELECT * FROM {self.relation} LIMIT 0")
        # The standard description tells neither a blob from text, nor that a number has no sign.
        self._described = {field.name: field for field in cursor._result.fields}
        return list(self._described)

    def columns(self, names: Sequence[str]) -> Iterator[DatabaseColumn]:
        from pymysql.constants import FIELD_TYPE

        for name in names:
            described = self._described[name]
            # BOOLEAN is another name for TINYINT(1).
            is_small = described.type_code in (FIELD_TYPE.TINY, FIELD_TYPE.BIT)
            is_truth = is_small and described.length == 1
            stored = _stored(self.writer.identifier(name), described)
            yield DatabaseColumn.of(stored, self.writer, self.missing, likely_boolean=is_truth)


def _stored(sql: str, described: Any) -> Expression:
    from pymysql.constants import FIELD_TYPE as T
    from pymysql.constants import FLAG

    kind, scale = described.type_code, described.scale
    if kind == T.BIT or (kind == T.LONGLONG and described.flags & FLAG.UNSIGNED):
        return Expression(f"CAST({sql} AS UNSIGNED)", pa.uint64())
    if kind in (T.TINY, T.SHORT, T.INT24, T.LONG, T.LONGLONG):
        return Expression(sql, pa.int64())
    if kind == T.YEAR:  # beside a YEAR, 69 would mean 2069
        return Expression(f"({sql} + 0)", pa.int64())
    if kind in (T.FLOAT, T.DOUBLE):
        # A FLOAT would arrive rounded to six digits.
        return Expression(f"({sql} + 0e0)", pa.float32() if kind == T.FLOAT else pa.float64())
    if kind in (T.DECIMAL, T.NEWDECIMAL):
        is_short = described.length <= 38
        return Expression(sql, pa.decimal128(38, scale) if is_short else pa.decimal256(76, scale))
    if kind in (T.DATE, T.DATETIME, T.TIMESTAMP):
        # `0000-00-00` stands for no date.
        dated = f"(CASE WHEN YEAR({sql}) * MONTH({sql}) * DAY({sql}) > 0 THEN {sql} END)"
        return Expression(dated, pa.date32() if kind == T.DATE else pa.timestamp("us"))
    is_blob = described.charsetnr == _BINARY and kind not in (T.TIME, T.JSON)
    return Expression(f"HEX({sql})" if is_blob else f"CONVERT({sql} USING utf8mb4)", pa.string())


def _settings_of(address: Address) -> dict[str, Any]:
    """PyMySQL's settings, from a URL and the option file that it names.

    The driver is left to read neither. Its errors quote the lines of a file, it passes over a file
    that is not there, and it checks no certificate against `ssl_ca` unless it is told to.
    """
    given = address.checked(_IN_URL)
    if "read_default_file" in given:
        given = _option_file(given["read_default_file"]) | given
    if not all(re.fullmatch("[1-9][0-9]{0,4}", given.get(key, "1")) for key in _NUMBERS):
        raise RulebridgeError("the database's settings have a bad port or timeout", "give a number")
    settings: dict[str, Any] = {key: given[key] for key in _TEXTS if key in given}
    settings |= {key: int(given[key]) for key in _NUMBERS if key in given}
    # The driver would encode it as Latin-1, and the server's own client sends UTF-8.
    settings["password"] = given.get("password", "").encode()
    settings["database"] = given.get("dbname")
    return settings | _tls(given)


def _option_file(path: str) -> dict[str, str]:
    """The section `[client]`. No message quotes the file, since any line may hold a password."""
    from pymysql.optionfile import Parser

    advice = "save it with the encoding UTF-8"
    text = read_text(Path(path).expanduser(), limit=10**6, advice=advice).removeprefix("\ufeff")
    parser = Parser(strict=False)
    try:
        # To the parser, an indented line would continue the value above it.
        parser.read_file(line.strip() for line in text.split("\n"))
    except configparser.ParsingError as error:
        is_headless = isinstance(error, configparser.MissingSectionHeaderError)
        line = getattr(error, "lineno", None) if is_headless else error.errors[0][0]
    else:
        if not parser.has_section("client"):
            raise RulebridgeError(f"{path} has no section `[client]`", "put the options under it")
        # An option without a value is a flag that is set.
        options = {
            name.replace("-", "_"): "on" if value is None else parser.get("client", name)
            for name, value in parser.items("client")
            if value is not None or name.startswith("ssl")
        }
        return _translated(options)
    # Raised out here, it has no link to the parser's error.
    raise RulebridgeError(
        f"{path}, line {line}: cannot read this line of the option file",
        "start the file with the line `[client]`, and write each option as `name = value`",
    )


def _translated(options: Mapping[str, str]) -> dict[str, str]:
    given = {_IN_FILE[name]: value for name, value in options.items() if name in _IN_FILE and value}
    mode = given.pop("ssl_mode", "preferred").lower()
    if mode == "preferred":
        # The driver checks the host's name too, where a file names the authority.
        return {"ssl_verify_identity": "on"} | given if _has_authority(given) else given
    if mode in _TLS_MODES:
        return {_TLS_MODES[mode]: "on"} | given
    raise RulebridgeError(
        "the option file has an unknown `ssl-mode`",
        "write DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY",
    )


def _has_authority(given: Mapping[str, str]) -> bool:
    return "ssl_ca" in given or "ssl_capath" in given


def _flag(given: Mapping[str, str], name: str, default: bool = False) -> bool:
    if name not in given:
        return default
    if given[name].lower() not in _TRUTHS:
        raise RulebridgeError(f"`{name}` is neither true nor false", "write one of the two")
    return _TRUTHS[given[name].lower()]


def _tls(given: Mapping[str, str]) -> dict[str, Any]:
    """Any setting for TLS makes it required. With none, it is used if the server offers it."""
    import pymysql

    has_authority = _has_authority(given)
    checks_name = _flag(given, "ssl_verify_identity")
    checks_certificate = checks_name or _flag(given, "ssl_verify_cert", default=has_authority)
    has_files = has_authority or any(name in given for name in (*_TLS_FILES, "ssl_cipher"))
    is_required = checks_certificate or has_files or _flag(given, "ssl")
    if _flag(given, "ssl_disabled"):
        if is_required:
            raise RulebridgeError(
                "the database's settings both ask for TLS and disable it", "leave one of them out"
            )
        return {"ssl_disabled": True}
    if not is_required:
        return {}
    if pymysql.VERSION[:2] < _ENFORCES_TLS:
        raise RulebridgeError(
            "this version of PyMySQL would go on in plain text if the server had no TLS",
            'run `pip install "pymysql>=1.2"`',
        )
    context = _context(given)
    context.check_hostname = checks_name
    context.verify_mode = ssl.CERT_REQUIRED if checks_certificate else ssl.CERT_NONE
    return {"ssl": context}


def _context(given: Mapping[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(
            cafile=given.get("ssl_ca"), capath=given.get("ssl_capath")
        )
        if "ssl_cert" in given:
            key, password = given.get("ssl_key"), given.get("ssl_password")
            context.load_cert_chain(given["ssl_cert"], key, password)
        if "ssl_cipher" in given:
            context.set_ciphers(given["ssl_cipher"])
    except OSError as error:
        cause = error.strerror or str(error)
    else:
        # The certificates that MySQL makes for itself fail the strict checks of Python 3.13.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context
    raise RulebridgeError(
        f"cannot use the files for TLS: {cause}",
        "check the paths in `ssl_ca`, `ssl_cert` and `ssl_key`, and that the files are PEM",
    )
