"""Fixtures that start real warehouses on loopback: one server a process, and a fresh schema a test."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

POSTGRES_PASSWORD = "tr0ub4dor-of-the-tests"
BIGQUERY_EMULATOR = os.environ.get("DBTMAGIC_BIGQUERY_EMULATOR")
"""The path of the `crucible` program, which needs an environment of its own."""
_SPARK_SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "2",
    # For a few rows, planning and generating code take longer than they save.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
    # Hive's metastore takes ten seconds more to start, and writes into the working folder.
    "spark.sql.catalogImplementation": "in-memory",
}
_QUICK_JVM = "-XX:-UsePerfData -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def require(found, what):
    """Skip without a server, except in CI, where every test must run."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def new_schema():
    return f"test_{uuid.uuid4().hex[:8]}"


class PostgresServer:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self.login = {"host": "127.0.0.1", "port": free_port(), "user": "analyst", "dbname": "postgres"}
        self.login["password"] = POSTGRES_PASSWORD
        (folder / "password").write_text(POSTGRES_PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
            shutil.chown(folder / "password", self._user)
        self._run("initdb", "-Uanalyst", "-Amd5", "--pwfile=password", "-EUTF8", "--no-locale", "--no-sync")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr

    def start(self):
        options = f"-h 127.0.0.1 -p {self.login['port']} -k '' -F -c timezone=UTC"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def sql(self, sql):
        """Run a statement on a connection of its own, and give its rows."""
        import psycopg2

        with closing(psycopg2.connect(**self.login)) as connection, connection.cursor() as cursor:
            connection.autocommit = True
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def target(self):
        self.sql(f"create schema {(schema := new_schema())}")
        return {"type": "postgres", **self.login, "schema": schema, "search_path": schema, "threads": 2}


class SparkServer:
    def __init__(self, folder):
        from pyspark.sql import SparkSession

        self.settings = _SPARK_SETTINGS | {
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.local.dir": str(folder / "local"),
            "spark.driver.extraJavaOptions": f"-Djava.io.tmpdir={folder} {_QUICK_JVM}",
        }
        self.session = SparkSession.builder.config(map=self.settings).getOrCreate()

    def target(self):
        self.session.sql(f"create schema {(schema := new_schema())}")
        self.session.sql(f"use {schema}")
        profile = {"type": "spark", "method": "session", "host": "NA", "schema": schema, "threads": 1}
        return profile | {"server_side_parameters": self.settings}

    def stop(self):
        gateway = self.session.sparkContext._gateway
        self.session.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()  # The JVM ends when its input does.
        gateway.proc.wait()


def postgres_programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def running_postgres():
    # Not under pytest's own folder, which no other user can enter.
    with tempfile.TemporaryDirectory(prefix="dbtmagic-postgres-") as folder:
        server = PostgresServer(postgres_programs(), Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def running_spark():
    with tempfile.TemporaryDirectory(prefix="dbtmagic-spark-") as folder:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        server = SparkServer(Path(folder))
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    require(postgres_programs() and find_spec("dbt.adapters.postgres"), "PostgreSQL or dbt-postgres")
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def spark_server():
    require(shutil.which("java") and find_spec("pyspark"), "Java or dbt-spark[session]")
    with running_spark() as server:
        yield server


@pytest.fixture
def postgres_target(postgres_server):
    """A profile's output. Unqualified names mean its schema."""
    return postgres_server.target()


@pytest.fixture
def spark_target(spark_server):
    """A profile's output. Unqualified names mean its schema. Mark the test `xdist_group("spark")`."""
    return spark_server.target()


@pytest.fixture(scope="session")
def snowflake_login():
    require(find_spec("fakesnow") and find_spec("dbt.adapters.snowflake"), "fakesnow or dbt-snowflake")
    import fakesnow

    with fakesnow.server(port=free_port()) as login:
        yield {key: login[key] for key in ("account", "user", "password", "host", "port", "protocol")}


@pytest.fixture
def snowflake_target(snowflake_login):
    """A profile's output, for fakesnow: a stand-in that runs Snowflake's SQL on DuckDB."""
    return {"type": "snowflake", **snowflake_login, "database": "SHOP", "schema": new_schema().upper()}


@pytest.fixture(scope="session")
def bigquery_endpoint(tmp_path_factory):
    port = free_port()
    command = [
        BIGQUERY_EMULATOR,
        "serve",
        "--dialect",
        "bigquery",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    folder = tmp_path_factory.mktemp("bigquery")
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            while not _listens(port):
                assert server.poll() is None, "The BigQuery emulator did not start."
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def bigquery_profile(endpoint):
    # With a project and a token, the client looks for no default credentials.
    login = {"method": "oauth-secrets", "token": "not-a-real-token", "api_endpoint": endpoint}
    return {"type": "bigquery", **login, "project": "shop", "dataset": new_schema(), "job_retries": 0}


@pytest.fixture
def bigquery_target(bigquery_endpoint):
    """A profile's output, for the emulator."""
    return bigquery_profile(bigquery_endpoint)
