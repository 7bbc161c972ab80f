import { ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { CodeCellModel } from '@jupyterlab/cells';
import { EditorExtensionRegistry, IEditorExtensionRegistry } from '@jupyterlab/codemirror';
import { INotebookTracker, NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { ISettingRegistry } from '@jupyterlab/settingregistry';

import { dbtCells } from './editor/highlight';
import { livePreview } from './editor/preview';
import { DbtNotebook, editorViewOf, isSqlCell, notify } from './notebook';
import { SidePanel } from './panel/panel';

const PLUGIN_ID = 'dbtmagic:notebook';

function activate(
  app: JupyterFrontEnd,
  tracker: INotebookTracker,
  editorExtensions: IEditorExtensionRegistry,
  settingRegistry: ISettingRegistry,
  palette: ICommandPalette | null,
  restorer: ILayoutRestorer | null,
): void {
  const notebooks = new WeakMap<NotebookPanel, DbtNotebook>();
  const notebookOf = (panel: NotebookPanel | null | undefined) => (panel ? notebooks.get(panel) : undefined);
  app.docRegistry.addWidgetExtension('Notebook', {
    createNew: (panel: NotebookPanel) => void notebooks.set(panel, new DbtNotebook(panel, app.commands)),
  });

  let settings: ISettingRegistry.ISettings | undefined;
  settingRegistry.load(PLUGIN_ID).then(loaded => (settings = loaded), notify);
  const previewing = () => settings?.composite.livePreview !== false;

  const preview = livePreview(node =>
    previewing() ? notebookOf(tracker.find(panel => panel.node.contains(node)))?.link : undefined,
  );
  const closePreview = (cell: Parameters<typeof editorViewOf>[0]) => {
    const view = editorViewOf(cell);
    if (view) preview.close(view);
  };
  NotebookActions.executionScheduled.connect((_, { cell }) => closePreview(cell));
  editorExtensions.addExtension({
    name: 'dbtmagic:cells',
    factory: ({ model }) =>
      model instanceof CodeCellModel
        ? EditorExtensionRegistry.createImmutableExtension(
            dbtCells(model.sharedModel.getSource(), preview.extension),
          )
        : null,
  });

  const sidePanel = new SidePanel();
  sidePanel.follow(notebookOf(tracker.currentWidget));
  tracker.currentChanged.connect((_, panel) => sidePanel.follow(notebookOf(panel)));
  app.shell.add(sidePanel, 'left', { rank: 250 });
  restorer?.add(sidePanel, sidePanel.id);

  const commands: Record<string, Parameters<typeof app.commands.addCommand>[1]> = {
    'dbtmagic:format-cell': {
      label: 'Format dbt Cell with sqlfmt',
      isEnabled: () => isSqlCell(tracker.activeCell),
      execute: () => notebookOf(tracker.currentWidget)?.formatActiveCell().catch(notify),
    },
    'dbtmagic:toggle-preview': {
      label: 'Show Compiled SQL While Typing',
      isToggled: previewing,
      execute: async () => {
        await settings?.set('livePreview', !previewing());
        tracker.forEach(panel => panel.content.widgets.forEach(closePreview));
      },
    },
    'dbtmagic:show-panel': {
      label: 'Show dbt Panel',
      execute: () => app.shell.activateById(sidePanel.id),
    },
  };
  for (const [command, options] of Object.entries(commands)) {
    app.commands.addCommand(command, { ...options, describedBy: { args: { type: 'object' } } });
    palette?.addItem({ command, category: 'dbt' });
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: PLUGIN_ID,
  description: 'Highlighting, results, live compilation and a side panel for %%dbt cells.',
  autoStart: true,
  requires: [INotebookTracker, IEditorExtensionRegistry, ISettingRegistry],
  optional: [ICommandPalette, ILayoutRestorer],
  activate,
};

export default plugin;
