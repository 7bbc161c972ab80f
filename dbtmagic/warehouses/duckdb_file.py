"""Only one process can have a DuckDB file open, so the session lets go of it between cells."""

from __future__ import annotations

import itertools
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import duckdb
from dbt.adapters.contracts.connection import Connection, ConnectionState
from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt.adapters.duckdb.environments import Environment
from dbt.adapters.exceptions.connection import FailedToConnectError

from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.sqltext import Effect, SqlStatement
from dbtmagic.wording import listing

T = TypeVar("T")
_IDLE_SECONDS = 1.0
_LOCK_WAIT_SECONDS = 3.0
_NOT_A_FILE = re.compile(r"^$|^:memory:|^\w{2,}:")
_LOCKED = re.compile(
    r'(?:Could not set lock on|Cannot open) file "(.*?)".*?(?:held|open) in\s+(.*?\(PID \d+\))', re.S
)
_IS_IN_MEMORY = "database_name in (select database_name from duckdb_databases() where path is null)"
# Rows of kind, name and value: all that would not be there after opening the database again.
_STATE = f"""
    select 'table', table_name, '' from duckdb_tables() where {_IS_IN_MEMORY}
    union all select 'view', view_name, '' from duckdb_views() where not internal and {_IS_IN_MEMORY}
    union all select 'sequence', sequence_name, '' from duckdb_sequences() where {_IS_IN_MEMORY}
    union all select 'type', type_name, '' from duckdb_types() where not internal and {_IS_IN_MEMORY}
    union all select 'attachment', database_name, '' from duckdb_databases()
    union all select 'setting', name, value from duckdb_settings() where name != 'file_search_path'
    union all select 'variable', name, '' from duckdb_variables()
    union all select 'prepared statement', name, '' from duckdb_prepared_statements()
    union all select 'extension', extension_name, '' from duckdb_extensions() where loaded
"""
_MACROS = f"select 'macro', function_name, '' from duckdb_functions() where not internal and {_IS_IN_MEMORY}"
_SECRETS = "select 'secret', name, '' from duckdb_secrets() where not persistent"
_STORED = ("table", "view", "sequence", "type", "macro")


def is_file(path: str) -> bool:
    return not _NOT_A_FILE.search(path)


def waiting_for_lock(open_database: Callable[[], T]) -> T:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            return open_database()
        except duckdb.IOException as error:
            if not (locked := _LOCKED.search(str(error))):
                raise FailedToConnectError(str(error)) from None
            if time.monotonic() > deadline:
                raise FailedToConnectError(f"{locked[1]} is open in another process: {locked[2]}.") from None
        except duckdb.Error as error:
            raise FailedToConnectError(str(error)) from None
        time.sleep(0.1)


class FileHold:
    """Closes the database when the session is idle, unless that would lose something."""

    def __init__(self, credentials: DuckDBCredentials) -> None:
        paths = [credentials.path, *(other.path for other in credentials.attach or ())]
        self._has_files = any(map(is_file, paths))
        self._has_memory = any(not path or path.startswith(":memory:") for path in paths)
        self._lock = threading.RLock()
        self._users = 0
        self._last_used = 0.0
        self._is_timed = False
        self._environment: Environment | None = None
        self._connections: list[Connection] = []
        """The notebook's connections. A command closes its own."""
        self._fresh_states: dict[int, set[tuple[str, str, str]]] = {}
        self._named: set[str] = set()
        self._is_seeded = False
        self._reason: str | None = None

    @contextmanager
    def in_use(self, environment: Environment) -> Iterator[None]:
        with self._lock:
            self._environment = environment
            self._users += 1
            try:
                yield
            finally:
                self._users -= 1
                self._last_used = time.monotonic()
                if not self._is_timed and self._is_held and not self._reason:
                    self._is_timed = True
                    threading.Thread(
                        target=self._release_when_idle, name="dbtmagic file", daemon=False
                    ).start()

    @property
    def _is_held(self) -> bool:
        return self._has_files and self._database is not None

    @property
    def _database(self) -> duckdb.DuckDBPyConnection | None:
        """A remote environment has none."""
        return getattr(self._environment, "conn", None)

    def watch(self, connection: Connection) -> None:
        others = [other for other in self._connections if other.state == "open" and other is not connection]
        self._connections = [*others, connection]
        self._fresh_states.pop(id(connection), None)
        if not others:
            self._named, self._is_seeded = set(), False
        self._reason = None

    def before(self, connection: Connection, statement: SqlStatement) -> None:
        """Reading the state takes longer than most cells, so it is put off until a statement changes it."""
        self._reason = None
        if not self._has_files:
            return
        self._is_seeded |= statement.has_word("setseed")
        if statement.temporary or statement.effect in (Effect.SESSION, Effect.UNKNOWN):
            if statement.verb in ("set", "reset", "pragma", "load"):
                self._named.add(_setting_or_extension(statement))
            if id(connection) not in self._fresh_states:
                self._fresh_states[id(connection)] = _state(connection.handle.cursor())

    def why_kept(self) -> str:
        with self._lock:
            if self._reason is None and self._is_held:
                kept = listing(sorted(self._would_lose()), 5)
                self._reason = kept and f"the file is kept for {kept} (let go with %dbt disconnect)"
            return self._reason or ""

    def _would_lose(self) -> set[str]:
        lost = {"setting file_search_path"} if "file_search_path" in self._named else set()
        if self._is_seeded:
            lost.add("the random seed")
        if self._has_memory and self._database:
            stored = _state(self._database, _MACROS)
            lost |= {f"{kind} {name}" for kind, name, _ in stored if kind in _STORED}
        for connection in self._connections:
            if connection.state == "open" and (fresh := self._fresh_states.get(id(connection))):
                known = {name for _, name, _ in fresh}
                for kind, name, _ in _state(connection.handle.cursor(), _MACROS) - fresh:
                    # An extension that loaded itself, with its settings, will do so again.
                    is_automatic = kind in ("extension", "setting") and name not in known
                    if not is_automatic or any(name.lower() in named for named in self._named):
                        lost.add(f"{kind} {name}")
        return lost

    def release(self) -> None:
        if not self._is_held or not self._lock.acquire(blocking=False):
            return
        try:
            with suppress(duckdb.Error):  # The next cell meets whatever is wrong, and reports it.
                if not self._users and not self.why_kept():
                    self._close()
        finally:
            self._lock.release()

    def _close(self) -> None:
        # Not through dbt's manager, which would log to whatever holds dbt's globals.
        for connection in self._connections:
            if connection.state == "open":
                connection.handle.close()
                connection.state = ConnectionState.CLOSED
        self._connections, self._fresh_states, self._named = [], {}, set()
        if self._environment:
            self._environment.close()

    def _release_when_idle(self) -> None:
        # It is no daemon, so that Python cannot exit in the middle of a checkpoint.
        main = threading.main_thread()
        while main.is_alive():
            main.join(max(self._last_used + _IDLE_SECONDS - time.monotonic(), 0))
            with self._lock:
                if time.monotonic() - self._last_used >= _IDLE_SECONDS:
                    self._is_timed = False
                    self.release()
                    return


def _setting_or_extension(statement: SqlStatement) -> str:
    after_verb = itertools.islice(sqltext.lex(statement.sql, statement.dialect), 1, None)
    named = (token for token in after_verb if token.word not in ("global", "session", "local"))
    return next((sqltext.unquoted(statement.sql[start:end]).lower() for _, start, end in named), "")


def _state(cursor: duckdb.DuckDBPyConnection, *more: str) -> set[tuple[str, str, str]]:
    state = set()
    for sql in (_STATE, *more):
        state.update(cursor.execute(sql).fetchall())
    with suppress(duckdb.PermissionException):  # Without access to files, there is no listing of secrets.
        state.update(cursor.execute(_SECRETS).fetchall())
    return state
