import { Signal } from '@lumino/signaling';

import { type KernelLink, messageOf, Offline } from '../link';
import type {
  About,
  ChartData,
  ChartSpec,
  Column,
  Range,
  Result,
  Selection,
  SortKey,
  Value,
} from '../protocol';

const BLOCK_ROWS = 100;
const BLOCK_COLUMNS = 40;
const BLOCKS_KEPT = 50;

/** A result's rows as sorted and filtered: the kernel's while it has them, and otherwise the saved ones. */
export class Rows {
  readonly changed = new Signal<this, void>(this);
  state: 'asking' | 'live' | 'saved' = 'asking';
  about: About;
  count: number;
  selection: Selection;
  /** Why the last thing asked for was refused. */
  problem = '';

  private blocks = new Map<string, Promise<Value[][]>>();
  private wanted: Selection;

  constructor(
    readonly result: Result,
    private readonly link: KernelLink,
  ) {
    this.about = result;
    this.count = result.rows.length;
    this.selection = this.wanted = { id: result.id, filter: '', sort: [] };
    link.lost.connect(() => void this.connect(), this);
    void this.connect();
  }

  get columns(): Column[] {
    return this.about.columns;
  }

  dispose(): void {
    Signal.clearData(this);
  }

  /** The values in a window, column by column. */
  async read(rows: Range, columns: Range): Promise<Value[][]> {
    const ys = span(rows[0], Math.min(rows[1], this.count));
    const xs = span(columns[0], Math.min(columns[1], this.columns.length));
    return Promise.all(xs.map(x => Promise.all(ys.map(y => this.shown(y, x)))));
  }

  /** One value in full, where the grid shows only the start of a long one. */
  whole(row: number, column: number): Promise<Value> {
    return this.link.grid('value', { ...this.selection, row, column });
  }

  filter(filter: string): Promise<void> {
    return filter === this.wanted.filter ? Promise.resolve() : this.select({ ...this.wanted, filter });
  }

  /** Ascending, then descending, then unsorted. With `add`, after the columns already sorted by. */
  sortBy(column: number, add: boolean): Promise<void> {
    const { sort: before } = this.wanted;
    const present = before.find(key => key.column === column);
    const next: SortKey[] = present?.descending ? [] : [{ column, descending: present !== undefined }];
    const added = present ? before.flatMap(key => (key === present ? next : [key])) : [...before, ...next];
    return this.select({ ...this.selection, sort: add ? added : next });
  }

  chart(spec: ChartSpec): Promise<ChartData> {
    return this.link.grid('chart', { ...this.selection, ...spec });
  }

  /** Every selected row as CSV, in pieces that each fit a message. */
  async csv(): Promise<string[]> {
    const { selection } = this;
    const pieces: string[] = [];
    for (let start: number | null = 0; start !== null;) {
      const piece: { text: string; next: number | null } = await this.link.grid('csv', {
        ...selection,
        start,
      });
      pieces.push(piece.text);
      start = piece.next;
    }
    return pieces;
  }

  /** Shows why a request failed, and falls back on the saved rows if the kernel's have gone. */
  readonly report = (error: unknown): void => {
    this.problem = error instanceof Offline ? '' : messageOf(error);
    this.changed.emit();
    void this.connect();
  };

  private async connect(): Promise<void> {
    const { result } = this;
    const about = await this.link.grid('open', { id: result.id }).catch(() => null);
    const state = about ? 'live' : 'saved';
    if (state === this.state) return;
    this.state = state;
    this.about = about ?? result;
    this.count = about ? result.rowCount : result.rows.length;
    // A filter or sort that was asked for meanwhile is answered next.
    if (!about) this.selection = this.wanted = { id: result.id, filter: '', sort: [] };
    this.problem = '';
    this.blocks.clear();
    this.changed.emit();
  }

  private async select(selection: Selection): Promise<void> {
    if (this.state === 'saved') return;
    this.wanted = selection;
    try {
      const first = await this.page(selection, 0, 0);
      if (this.wanted !== selection) return;
      this.selection = selection;
      this.count = first.rowCount;
      this.blocks = new Map([['0,0', Promise.resolve(first.rows)]]);
      this.problem = '';
      this.changed.emit();
    } catch (error) {
      if (this.wanted === selection) this.report(error);
    }
  }

  private async shown(y: number, x: number): Promise<Value> {
    const untouched = !this.selection.filter && !this.selection.sort.length;
    const saved = untouched ? this.result.rows[y]?.[x] : undefined;
    if (saved !== undefined) return saved;
    const block = await this.block(y - (y % BLOCK_ROWS), x - (x % BLOCK_COLUMNS));
    const value = block[y % BLOCK_ROWS]?.[x % BLOCK_COLUMNS];
    // A value that never arrived must not pass for NULL.
    return value === undefined ? '…' : value;
  }

  private block(top: number, left: number): Promise<Value[][]> {
    const key = `${top},${left}`;
    let block = this.blocks.get(key);
    if (!block) {
      if (this.blocks.size >= BLOCKS_KEPT) this.blocks.clear();
      block = this.page(this.selection, top, left).then(
        page => page.rows,
        (error: unknown) => (this.report(error), []),
      );
      this.blocks.set(key, block);
    }
    return block;
  }

  private page(selection: Selection, top: number, left: number) {
    const rows: Range = [top, top + BLOCK_ROWS];
    return this.link.grid('page', { ...selection, rows, columns: [left, left + BLOCK_COLUMNS] });
  }
}

export function span(start: number, stop: number): number[] {
  return Array.from({ length: Math.max(0, stop - start) }, (_, offset) => start + offset);
}
