"""Fixtures that start real warehouses on loopback: one server a process, and a fresh schema a test."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

POSTGRES_PASSWORD = "tr0ub4dor-of-the-tests"
_SPARK_SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
    # Hive's metastore takes ten seconds more to start, and writes into the working folder.
    "spark.sql.catalogImplementation": "in-memory",
}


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
            "spark.driver.extraJavaOptions": f"-Djava.io.tmpdir={folder} -XX:-UsePerfData",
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
