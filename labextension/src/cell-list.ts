import type { ICellModel } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';

import type { KernelLink } from './link';

/** One edit, such as a move, can delete a cell and insert it again. */
const SETTLE_MS = 100;

/** Tells the kernel which cells a notebook has, so that a deleted cell's definitions end. */
export class CellList {
  /** The ids that the kernel has been sent, unless it is known not to have taken them. */
  private sent: string | undefined;
  private timer: number | undefined;

  constructor(
    private readonly panel: NotebookPanel,
    private readonly link: KernelLink,
  ) {
    link.lost.connect(() => (this.sent = undefined), panel);
    // This fires before the request to run the cell is sent, so the kernel has the list by then.
    NotebookActions.executionScheduled.connect((_, { notebook }) => {
      if (notebook === panel.content) this.send();
    }, panel);
    NotebookActions.executed.connect((_, { notebook, cell }) => {
      if (notebook !== panel.content || cell.isDisposed || !sourceOf(cell.model).includes('dbtmagic')) return;
      this.sent = undefined; // The cell may have loaded dbtmagic, or loaded it anew.
      this.send();
    }, panel);
    // For a console or another notebook on the same kernel, whose cell may be the next to run.
    panel.context.model.cells.changed.connect(() => {
      window.clearTimeout(this.timer);
      if (this.mayHaveDefinitions()) this.timer = window.setTimeout(() => this.send(), SETTLE_MS);
    }, panel);
  }

  private cells(): ICellModel[] {
    // A cell that has been emptied is never sent to the kernel, so it counts as gone.
    return [...this.panel.context.model.cells].filter(cell => cell.type === 'code' && sourceOf(cell).trim());
  }

  private mayHaveDefinitions(): boolean {
    return this.sent !== undefined || this.cells().some(cell => sourceOf(cell).includes('dbt'));
  }

  private send(): void {
    if (this.panel.isDisposed || !this.panel.context.isReady) return;
    const notebook = this.panel.sessionContext.session?.id;
    const cells = this.cells();
    const ids = cells.map(cell => cell.id).sort();
    const listed = ids.join(' ');
    if (!notebook || listed === this.sent) return;
    this.sent = listed;
    const texts = cells.map(
      cell => [cell.id, sourceOf(cell).includes('%%dbt') ? sourceOf(cell) : ''] as const,
    );
    this.link.ask('cells', { notebook, cells: Object.fromEntries(texts) }).catch(() => {
      if (this.sent === listed) this.sent = undefined;
    });
  }
}

function sourceOf(cell: ICellModel): string {
  return cell.sharedModel.getSource();
}
