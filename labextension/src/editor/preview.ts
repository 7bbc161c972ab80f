import { type EditorState, type Extension, StateEffect, StateField } from '@codemirror/state';
import {
  Decoration,
  type DecorationSet,
  EditorView,
  type Panel,
  showPanel,
  ViewPlugin,
  type ViewUpdate,
} from '@codemirror/view';
import { Signal } from '@lumino/signaling';

import type { KernelLink } from '../link';
import type { Preview } from '../protocol';
import { highlightSql } from './syntax';

const PAUSE_MS = 150;
const TITLES = { compiled: 'Compiled SQL', 'needs-run': 'Needs a run', error: 'Does not compile' };

const setPreview = StateEffect.define<Preview | null>();

const previewField = StateField.define<Preview | null>({
  create: () => null,
  update(preview, { effects, docChanged }) {
    for (const effect of effects) if (effect.is(setPreview)) return effect.value;
    // After an edit the line may be another one.
    return docChanged && preview?.state === 'error' ? { ...preview, line: null } : preview;
  },
  provide: field => [
    showPanel.from(field, preview => preview && createPanel),
    EditorView.editorAttributes.from(field, preview => ({ class: preview ? 'dbt-mod-previewing' : '' })),
    EditorView.decorations.compute([field], underline),
  ],
});

/** Underlines the name that the error is about, or else the Jinja on its line, or else the line. */
function underline(state: EditorState): DecorationSet {
  const preview = state.field(previewField);
  if (preview?.state !== 'error' || preview.line === null) return Decoration.none;
  const line = state.doc.line(Math.min(preview.line, state.doc.lines));
  const name = preview.name?.replace(/\W/g, '\\$&');
  const patterns = [...(name ? [new RegExp(`\\b${name}\\b`, 'g')] : []), /\{[{%].*?(?:[%}]\}|$)/g, /\S.*/g];
  const matches = patterns.map(pattern => [...line.text.matchAll(pattern)]).find(found => found.length) ?? [];
  const mark = Decoration.mark({ class: 'dbt-Editor-error', attributes: { title: preview.message } });
  return Decoration.set(
    matches.map(match => mark.range(line.from + match.index, line.from + match.index + match[0].length)),
  );
}

function createPanel(view: EditorView): Panel {
  const dom = Object.assign(document.createElement('aside'), { className: 'dbt-Preview' });
  const title = dom.appendChild(document.createElement('header'));
  const body = dom.appendChild(Object.assign(document.createElement('pre'), { className: 'dbt-Sql' }));
  const draw = (preview: Preview | null) => {
    if (!preview) return;
    dom.dataset.state = preview.state;
    const note = preview.state === 'compiled' ? preview.note : '';
    title.textContent = [TITLES[preview.state], note].filter(Boolean).join(', ');
    body.replaceChildren(...(preview.state === 'compiled' ? highlightSql(preview.sql) : [preview.message]));
  };
  draw(view.state.field(previewField));
  return {
    dom,
    update({ state, startState }) {
      const preview = state.field(previewField, false) ?? null;
      if (preview !== startState.field(previewField, false)) draw(preview);
    },
  };
}

/** Keeps one editor's preview current: from the first edit until `close`. */
class Previewer {
  private timer: number | undefined;
  private open = false;
  private waiting = false;

  constructor(
    private readonly view: EditorView,
    private readonly findLink: (node: Node) => KernelLink | undefined,
  ) {}

  update({ docChanged, view }: ViewUpdate): void {
    if (!docChanged || !(view.hasFocus || this.open)) return;
    this.open = true;
    this.schedule();
  }

  close(): void {
    this.destroy();
    if (this.view.state.field(previewField)) this.view.dispatch({ effects: setPreview.of(null) });
  }

  destroy(): void {
    this.open = false;
    clearTimeout(this.timer);
    Signal.disconnectReceiver(this);
  }

  private readonly schedule = () => {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => void this.compile(), PAUSE_MS);
  };

  /** One request at a time, so that a busy kernel collects no queue of them. */
  private async compile(): Promise<void> {
    const link = this.findLink(this.view.dom);
    if (!link || this.waiting) return;
    link.changed.connect(this.schedule, this);
    const { doc } = this.view.state;
    const cell = doc.toString();
    this.waiting = true;
    // Plain SQL compiles to itself, and without dbtmagic there is nothing to say.
    const preview = /\{[{%]/.test(cell) ? await link.ask('preview', { cell }).catch(() => null) : null;
    this.waiting = false;
    if (!this.open) return;
    if (this.view.state.doc === doc) this.view.dispatch({ effects: setPreview.of(preview) });
    else this.schedule();
  }
}

/** Compiled SQL beside a cell while it is edited. `findLink` gives nothing where there should be none. */
export function livePreview(findLink: (node: Node) => KernelLink | undefined): {
  extension: Extension;
  close: (view: EditorView) => void;
} {
  const plugin = ViewPlugin.define(view => new Previewer(view, findLink));
  return { extension: [previewField, plugin], close: view => view.plugin(plugin)?.close() };
}
