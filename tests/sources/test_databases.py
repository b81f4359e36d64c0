"""URLs, passwords, leaving a database as it is, and the commands."""

import io
import json
import signal
import subprocess
import sys
import traceback
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.sources.address import address_of
from tests.helpers import engines
from tests.sources.stores import DATABASES, created, located, url

RULES = rb.parse("if x > 1 then a\notherwise b")
SMALL = ("CREATE TABLE {t} (x INTEGER, class TEXT)", "INSERT INTO {t} VALUES (1, 'b'), (2, 'a')")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def rules(tmp_path):
    RULES.save(tmp_path / "x.rules")
    return tmp_path / "x.rules"


def test_a_url_is_taken_apart():
    address = address_of("postgresql+psycopg2://a%40b:p@s:s%2F@[::1]:5433/d%20b?sslmode=require")
    assert address.kind == "postgres"
    assert address.settings == {
        "user": "a@b",
        "password": "p@s:s/",
        "host": "::1",
        "port": "5433",
        "dbname": "d b",
        "sslmode": "require",
    }
    assert address_of("mariadb:///d?password=a+b").settings == {"dbname": "d", "password": "a+b"}
    assert address_of("C:\\data\\me@work.csv") is address_of("years/*.parquet") is None


def test_postgres_tries_several_hosts_in_turn(tmp_path):
    settings = address_of("postgresql://a:1,[::1],c:3/d").settings
    assert settings == {"host": "a,::1,c", "port": "1,,3", "dbname": "d"}
    assert address_of("postgresql://a,b").settings == {"host": "a,b"}

    folders = [tmp_path, engines.started("postgres").folder]
    hosts = ",".join(f"{quote(str(folder), safe='')}:5432" for folder in folders)
    rows = rb.open_table(f"postgresql://rulebridge@{hosts}/postgres", query="SELECT 2 AS x")
    assert RULES.predict(rows).tolist() == ["a"]


@pytest.mark.parametrize("where", ["postgresql://a:1,b:x/d", "mysql://a:1,b:2/d"])
def test_the_help_for_a_malformed_url_is_not_taken_for_a_password(where):
    with pytest.raises(rb.RulebridgeError, match="malformed") as caught:
        address_of(where)
    assert "`USER:PASSWORD@`" in str(caught.value)
    assert "***" not in str(caught.value)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:hunter2@/d?host={none}",
        "postgresql://me:hunter%32%40x@/d?host={none}",
        "postgresql:///d?host={none}&password=hunter2",
        "postgresql:///d?host={none}&password=a&hunter2",
        "postgresql:///d?host={none}&password=a&hunter2=b",
        "postgresql:///d?host={none}&password=a#hunter2",
        "postgresql://me:12/hunter2@/d?host={none}",
        "postgresql://me:hunter2?x@/d?host={none}",
        "postgresql://me:hunter2/d?host={none}",
        "postgresql://me:[hunter2@/d?host={none}",
        "postgresql:/me:hunter2@/d",
        "postgress://me:hunter2@/d",
        "jdbc:postgresql:///d?password=hunter2",
        "me:hunter2@nowhere/d",
        "host={none} password=hunter2",
        "mysql://me:hunter2@/d?unix_socket={none}",
        "mysql://me:hunter2\u20ac@/d?unix_socket={none}&ssl_ca={none}",
        "mysql:///d?unix_socket={none}&passwd=hunter2",
        "sqlite://me:hunter2@/x.db",
        "duckdb:///x.duckdb?token=hunter2",
    ],
)
def test_a_password_is_in_no_message(form, tmp_path, rules):
    where = form.format(none=quote(str(tmp_path / "no_socket")))
    with pytest.raises(rb.RulebridgeError) as caught:
        rb.learn(rb.open_table(where, table="t"), "class")
    assert caught.value.__context__ is None
    said = "".join(traceback.format_exception(caught.value))
    said += run("learn", where, "--target", "class", status=2).output
    said += run("predict", rules, where, "-o", rules.with_name("out.csv"), status=2).output
    said += run("check", rules, "--data", where, status=2).output
    assert "hunter" not in said


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_password_is_in_no_note_or_rules_file(kind, tmp_path):
    _, name = created(kind, *SMALL)
    where = url(kind).replace("@", ":hunter2@", 1)
    result = run("learn", where, "--table", name, "--target", "class", "-o", tmp_path / "x.rules")
    failed = run("learn", where, "--query", "SELECT nothing", "--target", "class", status=2)

    assert "nothing" in failed.stderr
    said = [
        result.output,
        failed.output,
        (tmp_path / "x.rules").read_text(),
        repr(rb.open_table(where)),
    ]
    assert "hunter" not in "".join(said)


@pytest.mark.parametrize(("kind", "package"), [("postgres", "psycopg"), ("mysql", "pymysql")])
def test_a_missing_driver_gets_the_line_that_installs_it(kind, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(rb.RulebridgeError, match=rf'pip install "?{package}.*"\.\[{kind}\]"'):
        RULES.predict(f"{kind}:///d")


@pytest.mark.parametrize("kind", DATABASES)
def test_a_query_cannot_change_the_database(kind):
    where, name = created(kind, *SMALL)
    for query in (
        f"DELETE FROM {name}",
        f"SELECT 1; DELETE FROM {name}",
        f"SELECT 1 AS x) AS a; COMMIT; DELETE FROM {name}; SELECT * FROM (SELECT 1 AS x",
    ):
        with pytest.raises(rb.RulebridgeError, match="cannot read the query"):
            RULES.predict(rb.open_table(where, query=query))
    refused = pytest.raises(rb.RulebridgeError, match=r"(?i)read.?only")
    with rb.open_table(where, table=name).opened() as source, refused:
        source.ask(f"DELETE FROM {name}")
    assert RULES.evaluate(rb.open_table(where, table=name)).correct == 2


@pytest.mark.parametrize("form", ["sqlite:///{}", "duckdb:///{}", "{}"])
def test_no_database_is_created(form, tmp_path):
    with pytest.raises(rb.RulebridgeError, match="cannot read the database"):
        RULES.predict(form.format(tmp_path / "absent.db"))
    (tmp_path / "text.db").write_text("x,class\n" * 100)
    with pytest.raises(rb.RulebridgeError, match="cannot read"):
        RULES.predict(form.format(tmp_path / "text.db"))
    assert [file.name for file in tmp_path.iterdir()] == ["text.db"]


def test_a_db_file_may_be_duckdbs_which_fetches_no_extension(tmp_path):
    with duckdb.connect(tmp_path / "x #1.db") as connection:
        connection.execute("CREATE VIEW v AS SELECT 2 AS x")
    assert RULES.predict(tmp_path / "x #1.db").tolist() == ["a"]
    with rb.open_table(tmp_path / "x #1.db").opened() as source:
        assert source.ask("SELECT current_setting('autoinstall_known_extensions')") == [(False,)]


@pytest.mark.parametrize("name", ["it's #1.db", "main.db"])
def test_a_duckdb_file_that_this_process_is_reading(name, tmp_path):
    path, limit = tmp_path / name, "SELECT current_setting('memory_limit')"
    with duckdb.connect(path) as writing:
        writing.execute("CREATE TABLE t AS SELECT 2 AS x, 'a' AS class")
        with pytest.raises(rb.RulebridgeError, match="cannot read DuckDB"):
            RULES.predict(path)

    with duckdb.connect(path, read_only=True) as reading:
        before = reading.execute(limit).fetchall()
        assert RULES.predict(path).tolist() == ["a"]
        assert RULES.evaluate(path).accuracy == 1
        assert reading.execute(limit).fetchall() == before


def test_the_table_must_be_clear(loans_csv):
    where, name = created("sqlite", *SMALL, 'CREATE TABLE "a.b" AS SELECT 5 AS x')
    assert RULES.predict(rb.open_table(where, table="a.b")).tolist() == ["a"]
    assert len(RULES.predict(rb.open_table(where, table=f"main.{name}"))) == 2
    for place, options, fault in [
        (where, {}, f"its tables are `a.b`, `{name}`"),
        (where, {"table": name + "x"}, f"did you mean `{name}`"),
        (where, {"table": name, "query": "SELECT 1"}, "only one"),
        (where, {"query": "SELECT 1 AS y"}, "no column `x` in the query in SQLite"),
        (where, {"decimal": ","}, "not read with `decimal`"),
        (where, {"tabel": name}, "no option `tabel`"),
        (loans_csv, {"table": name}, "for a database"),
    ]:
        with pytest.raises(rb.RulebridgeError, match=fault):
            RULES.predict(rb.open_table(place, **options))


@pytest.mark.parametrize("kind", DATABASES)
def test_the_commands_give_what_they_give_on_a_file(kind, loans, loans_csv, tmp_path):
    where, name = located(kind, loans)
    data, saved = [where, "--table", name], tmp_path / "loans.rules"
    run("learn", *data, "--target", "decision", "--folds", 0, "-o", saved)
    assert saved.read_text() == str(rb.learn(loans, "decision"))

    for command, options in [("evaluate", ["--json"]), ("refine", ["--folds", 0])]:
        assert (
            run(command, saved, *data, *options).stdout
            == run(command, saved, loans_csv, *options).stdout
        )
    for command in (["check", saved], ["explain", saved, "--row", 7], ["diff", saved, saved]):
        assert run(*command, "--data", *data).stdout == run(*command, "--data", loans_csv).stdout
    given, wanted = (
        pd.read_csv(
            io.StringIO(run("predict", saved, *own, "--probabilities").stdout),
            parse_dates=["applied"],
        )
        for own in (data, [loans_csv])
    )
    given = given.sort_values("id", ignore_index=True)  # PostgreSQL fills gaps in its pages
    same = wanted.columns.drop("guarantor")  # 1 and 0 where there are no booleans
    pd.testing.assert_frame_equal(given[same], wanted[same], check_dtype=False)

    query = f"SELECT * FROM {name} WHERE age < 30 AND job LIKE '%e%' -- young\n;"
    run("evaluate", saved, where, "--query", query, "--update")
    young = loans[(loans.age < 30) & loans.job.str.contains("e")]
    assert saved.read_text() == str(rb.learn(loans, "decision").recount(young))


def test_other_functions_take_a_handle_and_verify_takes_a_table(rules):
    where, name = created("sqlite", *SMALL, "CREATE TABLE other (y)")
    assert rb.verify(RULES, "python", data=rb.open_table(where, table=name)).ok
    for target in ("sql", "python"):
        result = run("verify", rules, "--to", target, "--data", where, "--table", name, "--json")
        assert json.loads(result.stdout)["ok"]


@pytest.mark.parametrize("kind", ["duckdb", "postgres", "mysql"])
def test_predict_keeps_the_columns_and_the_order_of_a_query(kind, rules, tmp_path):
    where, name = created(
        kind,
        "CREATE TABLE {t} (x DECIMAL(20, 2), rule TEXT, t TIME, id BIGINT)",
        "INSERT INTO {t} VALUES (0.5, 'a ', '10:30', NULL), "
        "(123456789012345678.91, '', NULL, 9007199254740993)",
    )
    query, output = f"SELECT * FROM {name} ORDER BY x DESC", tmp_path / "out.parquet"
    run("predict", rules, where, "--query", query, "-o", output)
    result = pq.read_table(output).to_pydict()

    assert str(result.pop("t")[1]) == "10:30:00"
    assert result == {
        "x": [Decimal("123456789012345678.91"), Decimal("0.50")],
        "rule": ["", "a "],
        "id": [9007199254740993, None],
        "prediction": ["a", "b"],
        "rule_2": ["r1", "otherwise"],
    }


def test_the_output_may_not_be_the_database(rules):
    where, _ = created("sqlite", *SMALL)
    path = Path(where.split("///", 1)[1])
    before = path.read_bytes()
    for command in (
        ["predict", rules, where, "--to", "csv"],
        ["learn", where, "--target", "class"],
    ):
        assert "both an input and the output" in run(*command, "-o", path, status=2).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_closed_pipe_ends_a_long_result_quietly(kind, rules):
    engines.started(kind)
    # Far more rows than could be fetched in the time that a test has.
    rows = (
        "seq AS x FROM seq_1_to_9000000000"
        if kind == "mysql"
        else "generate_series(1, 9000000000) AS x"
    )
    command = [
        sys.executable,
        "-m",
        "rulebridge",
        "predict",
        rules,
        url(kind),
        "--query",
        f"SELECT {rows}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"x,prediction,rule\n"
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()


def test_a_run_that_is_told_to_stop_leaves_no_folder(tmp_path, monkeypatch):
    where, name = created("duckdb", "CREATE TABLE {t} AS SELECT 1 AS a, 'x' AS y")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(
        "rulebridge.sources.database.Database.exceeds",
        lambda *_: signal.raise_signal(signal.SIGTERM),
    )

    result = CliRunner().invoke(main, ["learn", where, "--table", name, "--target", "y"])

    assert result.exit_code == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("column", ["TEXT", "REAL", ""])
def test_sqlites_text_is_a_number_only_where_it_is_one_to_the_export(column):
    def stored(*cells):
        values = ", ".join(f"('{cell}')" for cell in cells)
        where, name = created(
            "sqlite", f"CREATE TABLE {{t}} (x {column})", f"INSERT INTO {{t}} VALUES {values}"
        )
        return rb.open_table(where, table=name)

    assert RULES.predict(stored("2", " 1e1 ", "0.5", "", "N/A")).tolist() == list("aabbb")
    for cell in ("12,000", "50 cents", "1_000", "inf"):
        with pytest.raises(rb.RulebridgeError, match=f"has `{cell}`, which is no number to SQLite"):
            RULES.predict(stored("2", "NA", cell))
