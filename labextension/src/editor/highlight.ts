import { syntaxTree } from '@codemirror/language';
import { Compartment, EditorState, type Extension, Prec, type Text } from '@codemirror/state';
import { Decoration, EditorView } from '@codemirror/view';

import { type BodyKind, bodyKind, LANGUAGES, magicLine } from './syntax';

const MAGIC = Decoration.mark({ class: 'dbt-Editor-magic' });
const JINJA = Decoration.mark({ class: 'dbt-Editor-jinja' });
const BRACE = Decoration.mark({ class: 'dbt-Editor-brace' });
const MARKS = new Map([
  ...['Interpolation', 'Tag', 'EndTag'].map(node => [node, JINJA] as const),
  ...['{{', '}}', '{%', '%}'].map(node => [node, BRACE] as const),
]);

/** Enough of a cell to hold its magic line. */
function headOf(doc: Text): string {
  return doc.sliceString(0, 2000);
}

const marks = EditorView.decorations.of(view => {
  const ranges = [MAGIC.range(0, magicLine(headOf(view.state.doc))?.length ?? 1)];
  syntaxTree(view.state).iterate({
    ...view.viewport,
    enter: ({ name, from, to }) => {
      const mark = MARKS.get(name);
      if (mark && from < to) ranges.push(mark.range(from, to));
    },
  });
  return Decoration.set(ranges, true);
});

/**
 * Switches an editor's language while its text is a dbt cell, and adds `sqlExtras` while the body is SQL.
 * Any other cell gets nothing.
 */
export function dbtCells(source: string, sqlExtras: Extension): Extension {
  const slot = new Compartment();
  const support = (kind: BodyKind | undefined): Extension =>
    kind
      ? [
          Prec.highest(LANGUAGES[kind]),
          marks,
          EditorView.editorAttributes.of({ class: 'dbt-Editor', 'data-dbt-body': kind }),
          kind === 'sql' ? sqlExtras : [],
        ]
      : [];
  return [
    slot.of(support(bodyKind(source))),
    EditorState.transactionExtender.of(({ docChanged, startState, newDoc }) => {
      if (!docChanged) return null;
      const kind = bodyKind(headOf(newDoc));
      return kind === bodyKind(headOf(startState.doc)) ? null : { effects: slot.reconfigure(support(kind)) };
    }),
  ];
}
