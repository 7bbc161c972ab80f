import 'regular-table';

import { Clipboard } from '@jupyterlab/apputils';
import { Signal } from '@lumino/signaling';
import type { RegularTableElement } from 'regular-table';

import type { Selection } from '../protocol';
import { type Rows, span } from './rows';

const ROW_HEIGHT = 24;
const HEADER_ROWS = 2;
const MOST_JUMPS = 8;

/** Draws rows with regular-table, and adds sorting and a cell cursor for the mouse and the keyboard. */
export class Grid {
  private readonly table: RegularTableElement = document.createElement('regular-table');
  private readonly resizes = new ResizeObserver(() => void this.draw());
  private cursor = { x: 0, y: 0 };
  private drawn: Selection | undefined;

  constructor(
    private readonly host: HTMLElement,
    private readonly rows: Rows,
  ) {
    const { table } = this;
    // Otherwise the notebook takes the arrow keys to move between cells.
    table.dataset.lmSuppressShortcuts = 'true';
    table.ariaLabel = 'Rows. Arrow keys move, Enter sorts by the column, Ctrl+C copies the value.';
    table.setDataListener(this.window);
    table.addStyleListener(() => this.style());
    table.addEventListener('click', event => this.onClick(event));
    table.addEventListener('keydown', event => this.onKey(event));
    host.append(table);
    rows.changed.connect(() => void this.draw(), this);
    this.resizes.observe(host);
    void this.draw();
  }

  dispose(): void {
    Signal.clearData(this);
    this.resizes.disconnect();
    this.table.remove();
  }

  private async draw(): Promise<void> {
    const { rows, table, host } = this;
    const most = rows.state === 'saved' ? rows.count : rows.result.rowCount;
    host.style.setProperty('--dbt-rows', String(HEADER_ROWS + Math.min(most, rows.result.visibleRows)));
    if (!host.clientWidth) return;
    if (this.drawn !== rows.selection) {
      this.drawn = rows.selection;
      this.cursor.y = table.scrollTop = 0;
    }
    await table.draw();
    host.style.setProperty('--dbt-scrollbar', `${table.offsetHeight - table.clientHeight}px`);
  }

  private readonly window = async (x0: number, y0: number, x1: number, y1: number) => {
    const { count, columns } = this.rows;
    const data = await this.rows.read([y0, y1], [x0, x1]);
    return {
      num_rows: count,
      num_columns: columns.length,
      num_row_headers: 1,
      num_column_headers: HEADER_ROWS,
      row_height: ROW_HEIGHT,
      merge_headers: 'row' as const,
      data,
      row_headers: span(y0, Math.min(y1, count)).map(y => [y + 1]),
      column_headers: columns.slice(x0, x1).map(column => [column.name, column.type]),
    };
  };

  private style(): void {
    const { columns, selection } = this.rows;
    for (const cell of this.table.querySelectorAll<HTMLElement>('td, thead th')) {
      const meta = this.table.getMeta(cell);
      const x = meta?.type === 'body' || meta?.type === 'column_header' ? meta.x : -1;
      cell.dataset.kind = columns[x]?.kind ?? '';
      if (meta?.type === 'body') {
        const text = meta.value as string | null;
        cell.classList.toggle('dbt-mod-null', text === null);
        cell.classList.toggle('dbt-mod-cursor', x === this.cursor.x && meta.y === this.cursor.y);
        cell.title = text && text.length > 30 ? text : '';
      } else {
        const key = selection.sort.find(({ column }) => column === x);
        cell.ariaSort = key ? (key.descending ? 'descending' : 'ascending') : null;
      }
    }
  }

  private onClick({ target, shiftKey }: MouseEvent): void {
    if (!(target instanceof HTMLElement) || target.classList.contains('rt-column-resize')) return;
    const meta = this.table.getMeta(target.closest<HTMLElement>('td, th') ?? undefined);
    if (meta?.type === 'column_header') void this.rows.sortBy(meta.x, shiftKey);
    if (meta?.type === 'body') {
      this.cursor = { x: meta.x, y: meta.y };
      this.style();
    }
  }

  private onKey(event: KeyboardEvent): void {
    const { rows } = this;
    const { x, y } = this.cursor;
    const actions: Record<string, (() => unknown) | undefined> = {
      ArrowUp: () => this.moveTo(x, y - 1),
      ArrowDown: () => this.moveTo(x, y + 1),
      ArrowLeft: () => this.moveTo(x - 1, y),
      ArrowRight: () => this.moveTo(x + 1, y),
      PageUp: () => this.moveTo(x, y - rows.result.visibleRows),
      PageDown: () => this.moveTo(x, y + rows.result.visibleRows),
      Home: () => this.moveTo(x, 0),
      End: () => this.moveTo(x, Infinity),
      Enter: () => rows.sortBy(x, event.shiftKey),
      Escape: () => this.host.closest<HTMLElement>('.jp-Cell')?.focus(),
    };
    if (
      (event.ctrlKey || event.metaKey) &&
      rows.state === 'live' &&
      rows.count &&
      document.getSelection()?.isCollapsed
    ) {
      actions.c = () => rows.whole(y, x).then(text => Clipboard.copyToSystem(text ?? ''), rows.report);
    }
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }

  private async moveTo(x: number, y: number): Promise<void> {
    const { table, rows } = this;
    const clamped = (index: number, count: number) => Math.max(0, Math.min(index, count - 1));
    const cursor = (this.cursor = { x: clamped(x, rows.columns.length), y: clamped(y, rows.count) });

    // Browsers limit an element's height, so on a long result a row is less than ROW_HEIGHT of scrolling.
    const fitting = Math.floor(table.clientHeight / ROW_HEIGHT) - HEADER_ROWS;
    const perRow = (table.scrollHeight - table.clientHeight) / Math.max(1, rows.count - fitting);
    const least = (cursor.y + 1 - fitting) * perRow;
    const top = (table.scrollTop = Math.min(Math.max(table.scrollTop, least), Math.ceil(cursor.y * perRow)));
    await table.draw();

    // A column's width is a guess until it has been drawn, so one jump may fall short.
    for (let jump = 0; jump < MOST_JUMPS && cursor === this.cursor && !this.showsCursor(); jump++) {
      const scrolled = table.scrollToCell(cursor.x, cursor.y);
      table.scrollTop = top;
      await scrolled;
      await table.draw();
    }
  }

  private showsCursor(): boolean {
    const { table } = this;
    const cell = table.querySelector('.dbt-mod-cursor')?.getBoundingClientRect();
    const left = table.querySelector('tbody th')?.getBoundingClientRect().right ?? 0;
    const right = table.getBoundingClientRect().left + table.clientWidth;
    return cell !== undefined && cell.left >= left - 1 && cell.right <= right + 1;
  }
}
