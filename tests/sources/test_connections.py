"""TLS and option files, on servers of our own."""

import shutil
import socket
import traceback
from urllib.parse import quote

import pytest

import rulebridge as rb
from rulebridge.formats.sql.engines import postgres
from rulebridge.formats.sql.engines.mysql import MySql
from tests.helpers import engines
from tests.sources.stores import url

RULES = rb.parse("if x > 1 then a\notherwise b")


def answer(where):
    return RULES.predict(rb.open_table(where, query="SELECT 2 AS x")).tolist()


class WithTls(MySql):
    """It has the certificate `own.pem`, for the host `db.invalid`."""

    def serve(self, prepare, serve):
        for name in ("own", "other"):
            command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db.invalid "
            command += f"-keyout {name}.key -out {name}.pem"
            self.call(*command.split())
            (self.folder / f"{name}.key").chmod(0o644)
        files = [f"--ssl-cert={self.folder}/own.pem", f"--ssl-key={self.folder}/own.key"]
        super().serve(prepare, [*serve, *files, f"--ssl-ca={self.folder}/own.pem"])


@pytest.fixture(scope="module")
def secure():
    """The folder of a server with TLS, and its URL."""
    engine = WithTls()
    engines.require(not engine.lacks() and shutil.which("openssl"), "MariaDB or openssl")
    with engine:
        yield engine.folder, f"mysql://root@/cases?unix_socket={quote(str(engine.folder))}/socket"


def test_the_servers_certificate_must_fit(secure):
    folder, where = secure

    assert answer(where) == answer(f"{where}&ssl_ca={folder}/own.pem") == ["a"]
    assert answer(f"{where}&ssl_ca={folder}/other.pem&ssl_verify_cert=false") == ["a"]
    assert answer(f"{where}&ssl_ca={folder}/own.pem&ssl_verify_identity=1&host=db.invalid") == ["a"]
    for options, says in [
        (f"ssl_ca={folder}/other.pem", "certificate verify failed"),
        (f"ssl_ca={folder}/other.pem&ssl_disabled=off", "certificate verify failed"),
        (f"ssl_ca={folder}/own.pem&ssl_verify_identity=true", "not valid for 'localhost'"),
        ("ssl_verify_identity=true", "certificate verify failed"),
        (f"ssl_ca={folder}/absent.pem", "cannot use the files for TLS"),
        (f"ssl_ca={folder}/own.key", "cannot use the files for TLS"),
        (f"ssl_ca={folder}/own.pem&ssl_disabled=true", "both ask for TLS and disable it"),
        ("ssl_verify_cert=perhaps", "neither true nor false"),
        ("ssl_ca=", "without a value"),
    ]:
        with pytest.raises(rb.RulebridgeError, match=says):
            answer(f"{where}&{options}")


def test_an_option_files_authority_counts_beside_the_urls_certificate(secure, tmp_path):
    folder, where = secure
    where += f"&ssl_cert={folder}/own.pem&ssl_key={folder}/own.key"
    where += f"&read_default_file={tmp_path}/my.cnf"

    (tmp_path / "my.cnf").write_text(f"[client]\nssl-mode=VERIFY_CA\nssl-ca={folder}/own.pem\n")
    assert answer(where) == ["a"]
    (tmp_path / "my.cnf").write_text(f"[client]\nssl-mode=VERIFY_CA\nssl-ca={folder}/other.pem\n")
    with pytest.raises(rb.RulebridgeError, match="certificate verify failed"):
        answer(where)


def test_a_server_without_tls_is_refused_where_tls_is_asked_for(secure, tmp_path):
    folder, _ = secure
    if engines.started("mysql").title != "MariaDB":
        pytest.skip("MySQL makes itself a certificate")
    asked = [f"ssl_ca={folder}/own.pem", "ssl_verify_cert=true"]
    for number, line in enumerate(["ssl", "ssl-mode = required", "ssl-verify-server-cert"]):
        (tmp_path / f"{number}.cnf").write_text(f"[client]\n{line}\n")
        asked.append(f"read_default_file={tmp_path}/{number}.cnf")

    for option in asked:
        with pytest.raises(rb.RulebridgeError, match="SSL is required"):
            answer(f"{url('mysql')}&{option}")


def test_a_driver_that_does_not_enforce_tls_is_refused(secure, monkeypatch):
    folder, where = secure
    monkeypatch.setattr("pymysql.VERSION", (1, 1, 1, "final", 1))

    with pytest.raises(rb.RulebridgeError, match=r"pymysql>=1\.2"):
        answer(f"{where}&ssl_ca={folder}/own.pem")


def test_an_option_file_as_people_write_it(tmp_path):
    lines = [
        "\ufeff# mine",
        "[client]",
        "user = other",
        "no-beep",
        "  password = 'é#'",
        "user=root",
    ]
    lines += [f"socket = {engines.started('mysql').folder}/socket", "!includedir /none"]
    (tmp_path / "my.cnf").write_bytes("\r\n".join(lines).encode())

    assert answer(f"mysql:///cases?read_default_file={tmp_path}/my.cnf") == ["a"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"password hunter2\n", "line 1: cannot read this line"),
        (b"# mine\npassword = hunter2\n[client]\n", "line 2: cannot read this line"),
        (b"[client]\nuser = me\n= hunter2\n", "line 3: cannot read this line"),
        (b"[client\npassword = hunter2\n", "line 1: cannot read this line"),
        (b"[mysqld]\npassword = hunter2\n", "no section"),
        (b"[client]\npassword = hunter2\xe9\n", "line 2: this is not UTF-8"),
        (b"[client]\nport = hunter2\n", "bad port"),
        (b"[client]\nssl-mode = hunter2\n", "unknown `ssl-mode`"),
        (None, "no such file"),
    ],
)
def test_a_bad_option_file_is_not_quoted(content, says, tmp_path):
    pytest.importorskip("pymysql")
    if content is not None:
        (tmp_path / "my.cnf").write_bytes(content)

    with pytest.raises(rb.RulebridgeError, match=says) as caught:
        answer(f"mysql:///d?unix_socket={tmp_path}/none&read_default_file={tmp_path}/my.cnf")

    assert "hunter" not in "".join(traceback.format_exception(caught.value))


class OnLoopback(postgres.Postgres):
    """libpq uses no TLS on a Unix socket. This server has none either."""

    def serve(self, prepare, serve):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        super().serve(prepare, [*serve, "--listen_addresses=127.0.0.1", f"--port={self.port}"])

    def connect(self):
        return postgres.connect(
            host=str(self.folder), port=self.port, user="rulebridge", dbname="postgres"
        )


def test_postgres_does_not_go_on_in_plain_text_where_a_certificate_is_named(tmp_path):
    engines.require(not OnLoopback().lacks(), "PostgreSQL")
    with OnLoopback() as server:
        where = f"postgresql://rulebridge@127.0.0.1:{server.port}/postgres"

        assert answer(where) == answer(f"{where}?sslrootcert={tmp_path}&sslmode=prefer") == ["a"]
        for option in ("sslrootcert", "sslcert"):
            with pytest.raises(rb.RulebridgeError, match="does not support SSL"):
                answer(f"{where}?{option}={tmp_path}/a.pem")
