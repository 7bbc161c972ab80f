"""Follows one column back through the present SQL of each model, with sqlglot."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage
from sqlglot.optimizer.qualify import qualify

from dbtmagic.engine import graph
from dbtmagic.engine.node_types import RelationNode, SeedNode, SourceDefinition
from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.explore.explorer import Explorer
from dbtmagic.explore.lineage import Lineage, Node, node_of
from dbtmagic.explore.names import no_such_model
from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.gate import failed_statement
from dbtmagic.wording import did_you_mean

_EPHEMERAL = "__dbt__cte__"


@dataclass
class _Model:
    """A node's query, in which each parent is a table named by a key of `parents`; or why there is none."""

    query: exp.Query | None = None
    parents: dict[str, RelationNode] = field(default_factory=dict)
    problem: str = ""
    spellings: dict[str, str] = field(default_factory=dict)
    """Each name in `query`, as the model wrote it."""


class ColumnFollower:
    """Makes the lineage of one column. `defined` has the unique ids of the nodes that the session defined."""

    def __init__(self, explorer: Explorer, defined: set[str]) -> None:
        self._explorer, self._defined = explorer, defined
        self._dialect = explorer.project.connection.warehouse.dialect
        self._models: dict[str, _Model] = {}
        self._columns: dict[str, list[str] | None] = {}

    def follow(self, given: str) -> Lineage:
        start, column = self._start(given)
        members: dict[str, Node] = {}
        links, pending = [], [(start, column)]
        while pending:
            node, column = pending.pop()
            if (key := _key(node, column)) in members:
                continue
            step, sources = self._step(node, column)
            members[key] = replace(step, name=f"{step.name}.{column}")
            links += [(_key(*source), key) for source in sources]
            pending += sources
        return Lineage(given, members, list(dict.fromkeys(links)), list(members)[:1], of_column=True)

    def _start(self, given: str) -> tuple[RelationNode, str]:
        project = self._explorer.project
        for cut in reversed([index for index, character in enumerate(given) if character == "."]):
            for node in graph.named(project, given[:cut]):
                column, known = given[cut + 1 :], self._columns_of(node)
                if known is not None and column.lower() not in map(str.lower, known):
                    raise UsageError(
                        f"{graph.label(node)} has no column {column!r}.", did_you_mean(column, known)
                    )
                return node, self._spelled(node, column)
        if "." not in given:
            raise UsageError(f"--column takes MODEL.COLUMN, as in orders.amount, not {given!r}.")
        raise no_such_model(given.rpartition(".")[0], graph.relational(project))

    def _step(self, node: RelationNode, column: str) -> tuple[Node, list[tuple[RelationNode, str]]]:
        """How one node makes a column, and the columns of its parents that go into it."""
        step, model = node_of(node, self._defined), self._model(node)
        if column.lower() in map(str.lower, graph.snapshot_columns(node)):
            return replace(step, expression="added by the snapshot"), []
        if model.query is None:
            return replace(step, note=model.problem), []
        try:
            wanted = exp.column(column.lower(), quoted=True)
            root = lineage(wanted, model.query, self._schema(model, wanted.name), dialect=self._dialect)
        except SqlglotError as error:
            unknown = [graph.label(p) for p in model.parents.values() if self._columns_of(p) is None]
            reason = (
                f"the columns of {unknown[0]} are not known"
                if unknown
                else f"sqlglot says: {_first_line(error)}"
            )
            return replace(step, note=f"cannot follow: {reason}"), []
        sources, lost, expressions = [], [], []
        for part in root.walk():
            made = part.expression.unalias()
            name = part.name.rpartition(".")[2].strip('"`')
            if isinstance(made, exp.Table):
                name = exp.to_column(part.name, dialect=self._dialect).name if name != "*" else column
                if parent := model.parents.get(made.name):
                    sources.append((parent, self._spelled(parent, model.spellings.get(name, name))))
                elif made.name:
                    lost.append(f"{name} comes from {exp.table_name(made)}, which is not a ref or a source")
                else:
                    lost.append(f"{name} comes from {_plain(made.this, self._dialect)}")
            elif isinstance(made, exp.Placeholder):
                lost.append(f"it is not known which table has {name}")
            elif not isinstance(made, exp.Column | exp.Star | exp.Query):
                expressions.append(_plain(made, self._dialect))
        note = "cannot follow: " + "; ".join(dict.fromkeys(lost)) if lost else ""
        expression = self._explorer.project.scrubber("; ".join(dict.fromkeys(expressions)))
        return replace(step, expression=expression, note=note), sources

    def _spelled(self, node: RelationNode, column: str) -> str:
        return next((name for name in self._columns_of(node) or () if name.lower() == column.lower()), column)

    def _schema(self, model: _Model, wanted: str | None = None) -> dict[str, object]:
        tables = {
            table: [name.lower() for name in self._columns_of(parent) or ()]
            for table, parent in model.parents.items()
        }
        if model.query and wanted:
            tables |= _deduced(model.query, tables, wanted)
        return {
            self._quoted(table): dict.fromkeys(map(self._quoted, names), "unknown")
            for table, names in tables.items()
            if names
        }

    def _quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self._dialect)

    def _columns_of(self, node: RelationNode) -> list[str] | None:
        """By a model's present SQL where that says, or else by what is built."""
        if node.unique_id not in self._columns:
            self._columns[node.unique_id] = None  # In case models refer to each other in a circle.
            selected = self._selected(self._model(node))
            found = selected + graph.snapshot_columns(node) if selected else self._built(node)
            self._columns[node.unique_id] = found
        return self._columns[node.unique_id]

    def _selected(self, model: _Model) -> list[str] | None:
        query = model.query
        if query is not None and query.is_star:
            try:
                query = qualify(
                    query.copy(),
                    schema=self._schema(model),
                    dialect=self._dialect,
                    validate_qualify_columns=False,
                )
            except SqlglotError:
                return None
        if query is None or query.is_star:
            return None
        inherited = (self._columns.get(parent.unique_id) or () for parent in model.parents.values())
        spellings = {name.lower(): name for names in inherited for name in names} | model.spellings
        return [spellings.get(name, name) for name in query.named_selects]

    def _built(self, node: RelationNode) -> list[str] | None:
        try:
            found = self._explorer.columns_of(node.relation_name) if node.relation_name else []
        except Exception as error:  # Each driver has its own errors. Only a statement's is taken.
            if failed_statement(error) is None:
                raise
            return None
        return [column.name for column in found] or None

    def _model(self, node: RelationNode) -> _Model:
        if node.unique_id not in self._models:
            self._models[node.unique_id] = self._read(node)
        return self._models[node.unique_id]

    def _read(self, node: RelationNode) -> _Model:
        if isinstance(node, SeedNode | SourceDefinition):
            return _Model()
        if node.language == "python":
            return _Model(problem="cannot follow: it is a Python model")
        try:
            sql = sqltext.without_byte_order_marks(self._explorer.compiled(node), self._dialect)
            query = sqlglot.parse_one(sql, dialect=self._dialect)
        except DbtMagicError as error:
            return _Model(problem=f"cannot follow: it does not compile ({_first_line(error.message)})")
        except SqlglotError as error:
            return _Model(problem=f"cannot follow: sqlglot cannot read its SQL ({_first_line(error)})")
        if not isinstance(query, exp.Query):
            return _Model(problem="cannot follow: sqlglot does not read its SQL as a query")
        parents = graph.parents(self._explorer.project, node)
        return self._with_parents_named(query, [each for each in parents if isinstance(each, RelationNode)])

    def _with_parents_named(self, query: exp.Query, parents: list[RelationNode]) -> _Model:
        """Names lose their case, an ephemeral model's CTE is dropped, and each parent gets a plain name."""
        model = _Model(query)
        for identifier in query.find_all(exp.Identifier):
            model.spellings.setdefault(identifier.name.lower(), identifier.name)
            identifier.set("this", identifier.name.lower())
            identifier.set("quoted", True)
        for cte in [cte for cte in query.ctes if cte.alias.startswith(_EPHEMERAL)]:
            cte.pop()
        for table in query.find_all(exp.Table):
            parts = [part.name for part in table.parts]
            if parent := next((p for p in parents if parts in self._spellings(p)), None):
                name = f"dbtmagic_parent_{parents.index(parent)}"
                model.parents[name] = parent
                if not table.alias:
                    table.set("alias", exp.TableAlias(this=table.this.copy()))
                table.set("this", exp.to_identifier(name, quoted=True))
                table.set("db", None)
                table.set("catalog", None)
        return model

    def _spellings(self, node: RelationNode) -> list[list[str]]:
        """The parts of each name by which compiled SQL may read a node."""
        if node.is_ephemeral_model:
            return [[f"{_EPHEMERAL}{node.identifier}".lower()]]
        names = {str(node.relation_name), self._explorer.referred(node)}
        return [
            [part.name.lower() for part in exp.to_table(name, dialect=self._dialect).parts] for name in names
        ]


def _deduced(query: exp.Query, tables: dict[str, list[str]], wanted: str) -> dict[str, list[str]]:
    """Where the columns of just one table are not known, it has those that come from nowhere else."""
    ctes = {cte.alias for cte in query.find_all(exp.CTE)}
    unknown = [
        table for table in query.find_all(exp.Table) if not tables.get(table.name) and table.name not in ctes
    ]
    is_by_position = query.find(exp.SetOperation) and any(s.is_star for s in query.find_all(exp.Select))
    if len({table.name for table in unknown}) != 1 or unknown[0].name not in tables or is_by_position:
        return {}
    elsewhere = {name for names in tables.values() for name in names}
    elsewhere.update(name.name for alias in query.find_all(exp.TableAlias) for name in alias.columns)
    for made in query.find_all(exp.Alias):
        if all(read.name != made.alias for read in made.find_all(exp.Column)):
            elsewhere.add(made.alias)
    aliases = {table.alias for table in unknown}
    names = [c.name for c in query.find_all(exp.Column) if c.table in aliases or c.name not in elsewhere]
    names += [name.name for join in query.find_all(exp.Join) for name in join.args.get("using") or ()]
    if wanted not in elsewhere:
        names.append(wanted)
    return {unknown[0].name: [name for name in names if name != "*"]}


def _key(node: RelationNode, column: str) -> str:
    return f"{node.unique_id}.{column.lower()}"


def _plain(expression: exp.Expr, dialect: str | None) -> str:
    """Without the quotes and table names that sqlglot added."""
    plain = expression.copy()
    for column in plain.find_all(exp.Column):
        column.set("table", None)
    for identifier in plain.find_all(exp.Identifier):
        identifier.set("quoted", not identifier.name.isidentifier())
    return plain.sql(dialect, normalize_functions="lower", comments=False)


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")[:200]
