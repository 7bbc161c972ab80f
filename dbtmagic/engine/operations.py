"""`run-operation`, giving back the macro's value."""

from __future__ import annotations

import time

from dbt.task.run_operation import RunOperationTask

from dbtmagic.engine.tasks import Job, prepared
from dbtmagic.errors import CompilationError, DatabaseError, UsageError
from dbtmagic.results.outcomes import CommandOutcome, Statement
from dbtmagic.warehouses.interfaces import connections_of
from dbtmagic.warehouses.sqltext import Effect
from dbtmagic.wording import count, did_you_mean, shorten


class _Operation(RunOperationTask):
    job: Job
    sent: list[Statement]
    value: object = None
    error: Exception | None = None

    def compile_manifest(self) -> None:
        """A macro needs no graph."""
        self.compiler.initialize()

    def _run_unsafe(self, package_name: str | None, macro_name: str) -> None:
        adapter = self.job.adapter
        try:
            with adapter.connection_named(f"macro_{macro_name}"):
                adapter.clear_transaction()
                self.value = adapter.execute_macro(
                    macro_name, self.manifest, package_name, kwargs=self.args.args
                )
                self._refuse_lost_writes()
        except Exception as error:  # dbt would keep only its text.
            self.error = error
            raise

    def _refuse_lost_writes(self) -> None:
        warehouse = self.job.project.connection.warehouse
        writes: list[str] = []
        is_begun = False
        for span in (span for statement in self.sent for span in warehouse.split(statement.sql)):
            statement = warehouse.judge(span.sql)
            effect = statement.effect
            if effect in (Effect.COMMIT, Effect.ROLLBACK) or (
                effect is Effect.BEGIN and warehouse.autocommits
            ):
                writes, is_begun = [], effect is Effect.BEGIN
            elif statement.is_lasting_write or statement.verb in ("call", "do"):
                writes.append(span.sql.strip())
        if writes and (is_begun or warehouse.holds_transaction(connections_of(self.job.adapter))):
            raise DatabaseError(
                f"The macro ended with {count(len(writes), 'write')} not committed, which dbt rolls back: "
                + shorten(writes[0], 200),
                "End the macro with {% do adapter.commit() %}, or send `commit`.",
            )


def run_operation(job: Job) -> CommandOutcome:
    project, started = job.project, time.perf_counter()
    if not job.flags.MACRO:
        raise UsageError("run-operation needs the name of a macro.", "Run plain SQL in a %%dbt cell.")
    package, _, name = job.flags.MACRO.rpartition(".")
    macro = project.manifest.find_macro_by_name(name, project.name, package or None)
    if macro is None:
        known = {other.name for other in project.manifest.macros.values()}
        raise CompilationError(f"There is no macro named {job.flags.MACRO!r}.", did_you_mean(name, known))
    with prepared(job) as (config, manifest), project.connection.gate.recording() as sent:
        job.check_selection(job, [macro])
        task = _Operation(job.flags, config, manifest)
        task.job, task.sent = job, sent
        task.run()
    if task.error:
        raise task.error
    # A macro with no `return` gives its text, which is mostly blank lines.
    value = None if isinstance(task.value, str) and not task.value.strip() else task.value
    return CommandOutcome("run-operation", project.target, [], sent, time.perf_counter() - started, value)
