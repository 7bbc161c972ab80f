import { Notification } from '@jupyterlab/apputils';
import type { Cell } from '@jupyterlab/cells';
import { CodeMirrorEditor } from '@jupyterlab/codemirror';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { CommandRegistry } from '@lumino/commands';

import { CellList } from './cell-list';
import { bodyKind } from './editor/syntax';
import { linkErrorPlaces } from './errors';
import { KernelLink, messageOf } from './link';
import type { Place } from './protocol';
import { resultRendererFactory } from './result/renderer';

export function isSqlCell(cell: Cell | null | undefined): boolean {
  return cell?.model.type === 'code' && bodyKind(cell.model.sharedModel.getSource()) === 'sql';
}

export function editorViewOf(cell: Cell) {
  return cell.editor instanceof CodeMirrorEditor ? cell.editor.editor : undefined;
}

export function notify(error: unknown): void {
  Notification.error(messageOf(error), { autoClose: 8000 });
}

/** A notebook, with what the commands and the side panel do to it. */
export class DbtNotebook {
  readonly link: KernelLink;

  constructor(
    readonly panel: NotebookPanel,
    private readonly commands: CommandRegistry,
  ) {
    this.link = new KernelLink(panel.sessionContext);
    new CellList(panel, this.link);
    panel.content.rendermime.addFactory(resultRendererFactory(this.link));
    linkErrorPlaces(panel.content.rendermime, (label, line) => {
      this.link
        .ask('place', { label })
        .then(path => this.open({ path, line }))
        .catch(notify);
    });
  }

  /** Puts Jinja at the cursor of a dbt cell, or into a new cell when the active one is anything else. */
  insert(jinja: string): void {
    const cell = this.panel.content.activeCell;
    const view = cell && isSqlCell(cell) ? editorViewOf(cell) : undefined;
    if (!view) {
      this.addCell(jinja);
      return;
    }
    const { doc, selection } = view.state;
    if (selection.main.from > doc.line(1).to) {
      view.dispatch(view.state.replaceSelection(jinja));
    } else {
      const insert = `\n${jinja}`;
      view.dispatch({
        changes: { from: doc.length, insert },
        selection: { anchor: doc.length + insert.length },
      });
    }
    view.focus();
  }

  /** Adds a query cell under the active one. Running it is left to the user. */
  addCell(body: string): void {
    const notebook = this.panel.content;
    const index = notebook.activeCellIndex + 1;
    notebook.model?.sharedModel.insertCell(index, { cell_type: 'code', source: `%%dbt\n${body}` });
    notebook.activeCellIndex = index;
    notebook.deselectAll();
    void notebook.scrollToItem(index).then(() => notebook.activate());
  }

  async formatActiveCell(): Promise<void> {
    const model = this.panel.content.activeCell?.model.sharedModel;
    if (!model) return;
    const cell = model.getSource();
    const formatted = await this.link.ask('format', { cell });
    // Whatever was typed while the kernel worked must not be overwritten.
    if (formatted === cell || model.getSource() !== cell) return;
    model.updateSource(0, cell.length, formatted);
  }

  /** Opens a file that the kernel knows by its absolute path. */
  async open({ path, line }: Place): Promise<void> {
    const found = await this.panel.content.rendermime.resolver?.resolvePath?.(path);
    if (found?.scope !== 'server') throw new Error(`${path} is outside the folder that Jupyter serves.`);
    const opened = (await this.commands.execute('docmanager:open', {
      path: found.path,
      factory: 'Editor',
    })) as { setFragment(fragment: string): void } | undefined;
    opened?.setFragment(`#line=${line - 1}`);
  }
}
