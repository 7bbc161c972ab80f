import { addIcon, caretDownIcon, caretRightIcon, deleteIcon } from '@jupyterlab/ui-components';
import React, { useCallback, useEffect, useState } from 'react';

import { IconButton } from '../controls';
import { useAnswer } from '../hooks';
import { messageOf } from '../link';
import { type DbtNotebook, notify } from '../notebook';
import type { Entry, StoredResult } from '../protocol';
import { Rows } from '../result/rows';
import { ResultView } from '../result/view';

type Shared = { notebook: DbtNotebook; revision: number };

export function ResultEntry({ result, ...shared }: Shared & { result: StoredResult }) {
  const { notebook } = shared;
  const { name, summary, failed } = result;
  const drop = () => notebook.link.ask('drop', { name }).then(() => notebook.link.changed.emit(), notify);
  const quoted = /^[\w .-]*$/.test(name) ? `'${name}'` : JSON.stringify(name);
  const actions = (
    <>
      <IconButton
        icon={addIcon}
        label="Insert load_result"
        onClick={() => notebook.insert(`{{ load_result(${quoted}) }}`)}
      />
      <IconButton icon={deleteIcon} label="Drop" onClick={() => void drop()} />
    </>
  );
  return (
    <Expandable name={name} detail={summary} failed={failed} actions={actions}>
      <ResultPreview name={name} {...shared} />
    </Expandable>
  );
}

function ResultPreview({ notebook: { link }, name, revision }: Shared & { name: string }) {
  const load = useCallback(() => link.ask('result', { name }), [link, name]);
  const { value: result, error } = useAnswer(load, revision);
  const [rows, setRows] = useState<Rows>();
  // An unchanged result keeps its id, and so its sorting and filter.
  if (result && result.id !== rows?.result.id) setRows(new Rows(result, link));
  useEffect(() => () => rows?.dispose(), [rows]);
  if (error) return <p className="dbt-mod-problem">{messageOf(error)}</p>;
  return rows ? <ResultView key={rows.result.id} rows={rows} /> : null;
}

export function ProjectEntry({ entry, ...shared }: Shared & { entry: Entry }) {
  const insert = () => shared.notebook.insert(entry.insert);
  const actions = <IconButton icon={addIcon} label={`Insert ${entry.insert}`} onClick={insert} />;
  return (
    <Expandable name={entry.name} detail={entry.detail} actions={actions}>
      <EntryDetails entryKey={entry.key} {...shared} />
    </Expandable>
  );
}

function EntryDetails({ notebook, entryKey: key, revision }: Shared & { entryKey: string }) {
  // Opening an entry may connect to the warehouse. Keeping it up to date must not undo `%dbt disconnect`.
  const [openedAt] = useState(revision);
  const connect = revision === openedAt;
  const load = useCallback(() => notebook.link.ask('details', { key, connect }), [notebook, key, connect]);
  const { value, error } = useAnswer(load, revision);
  if (!value) return error ? <p className="dbt-mod-problem">{messageOf(error)}</p> : null;
  const { description, facts, columns, place, query } = value;
  return (
    <>
      {description && <p>{description}</p>}
      {facts.map(fact => (
        <p key={fact} className="dbt-mod-quiet">
          {fact}
        </p>
      ))}
      <ul className="dbt-Columns">
        {columns.map(column => (
          <li key={column.name} title={column.description}>
            <span>{column.name}</span>
            <span className="dbt-mod-quiet">{column.type}</span>
          </li>
        ))}
      </ul>
      <p className="dbt-Entry-links">
        {query && (
          <button className="dbt-Link" onClick={() => notebook.addCell(query)}>
            Query in a new cell
          </button>
        )}
        {place && (
          <button className="dbt-Link" onClick={() => void notebook.open(place).catch(notify)}>
            Open file
          </button>
        )}
      </p>
    </>
  );
}

function Expandable(props: {
  name: string;
  detail: string;
  failed?: boolean;
  actions: React.ReactNode;
  children: React.ReactNode;
}) {
  const [open, setOpen] = useState(false);
  const caret = open ? caretDownIcon : caretRightIcon;
  return (
    <div className="dbt-Entry" data-name={props.name}>
      <div className="dbt-Entry-row">
        <button aria-expanded={open} title={props.name} onClick={() => setOpen(!open)}>
          <caret.react tag="span" width="16px" height="16px" />
          <span className="dbt-Entry-name">{props.name}</span>
          <span className={props.failed ? 'dbt-mod-problem' : 'dbt-mod-quiet'}>{props.detail}</span>
        </button>
        <span className="dbt-Entry-actions">{props.actions}</span>
      </div>
      {open && <div className="dbt-Entry-body">{props.children}</div>}
    </div>
  );
}
