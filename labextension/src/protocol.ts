/** What the kernel saves in an output and answers on request. Its other half is dbtmagic/notebook/lab/. */

export const RESULT_MIME_TYPE = 'application/vnd.dbtmagic.result.v1+json';
export const TARGET = 'dbtmagic.v1';

/** Values travel as text, because JSON numbers lose digits. `null` is NULL. */
export type Value = string | null;

export type Column = { name: string; type: string; kind: 'number' | 'time' | 'text' | 'other' };
export type Statement = { sql: string; summary: string };

export type About = {
  columns: Column[];
  compiled: string;
  statements: Statement[];
  earlierStatements: number;
};

/** What an output saves: only the start of the rows, the columns and the SQL. */
export type Result = About & {
  id: string;
  rowCount: number;
  columnCount: number;
  visibleRows: number;
  summary: string;
  rows: Value[][];
};

export type SortKey = { column: number; descending: boolean };
export type Selection = { id: string; filter: string; sort: SortKey[] };
export type Range = [start: number, stop: number];

export type Aggregate = 'sum' | 'mean' | 'min' | 'max';
export type ChartSpec = { x: number; y: number | null; aggregate: Aggregate };
export type Point = { label: Value; position: number; value: number; text: string };
export type ChartData = { shape: 'bars' | 'line'; points: Point[]; note: string };

export type Place = { path: string; line: number };
export type Preview =
  | { state: 'compiled'; sql: string; note: string }
  | { state: 'needs-run'; message: string }
  | { state: 'error'; message: string; line: number | null; name: string | null };

export type StoredResult = { name: string; failed: boolean; summary: string };
export type Overview = { project: string; target: string; adapter: string; results: StoredResult[] };
export type Entry = { key: string; name: string; detail: string; insert: string };
export type Section = { title: string; total: number; entries: Entry[] };
export type Details = {
  description: string;
  facts: string[];
  columns: { name: string; type: string; description: string }[];
  place: Place | null;
  query: string | null;
};

/** These read only a finished table, so the kernel can answer while a cell runs. */
export interface GridMethods {
  open(params: { id: string }): About | null;
  page(params: Selection & { rows: Range; columns: Range }): { rowCount: number; rows: Value[][] };
  value(params: Selection & { row: number; column: number }): Value;
  csv(params: Selection & { start: number }): { text: string; next: number | null };
  chart(params: Selection & ChartSpec): ChartData;
}

/** These use the session, so they wait their turn between cells. */
export interface SessionMethods {
  /** The ids of a notebook's code cells, with the text of those that are dbt cells. */
  cells(params: { notebook: string; cells: Record<string, string> }): null;
  overview(params: Record<string, never>): Overview;
  search(params: { text: string; limit: number }): Section[];
  details(params: { key: string; connect: boolean }): Details;
  result(params: { name: string }): Result;
  drop(params: { name: string }): null;
  place(params: { label: string }): string;
  preview(params: { cell: string }): Preview;
  format(params: { cell: string }): string;
}
