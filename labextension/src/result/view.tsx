import { Clipboard } from '@jupyterlab/apputils';
import { copyIcon, downloadIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useLayoutEffect, useRef, useState } from 'react';

import { IconButton, plural, SearchBox } from '../controls';
import { highlightSql } from '../editor/syntax';
import { useSignal } from '../hooks';
import { Chart } from './chart';
import { Grid } from './grid';
import type { Rows } from './rows';

const MOST_COPIED_VALUES = 1_000_000;
const FILTER_PAUSE_MS = 200;
const FILTER_HELP =
  'Text to find in any column, or conditions joined by "and":\n' +
  "amount >= 10 and status != 'open' and name ~ ann and note is null";

type Tab = 'Rows' | 'Compiled SQL' | 'Statements' | 'Chart';

export function ResultView({ rows }: { rows: Rows }) {
  useSignal(rows.changed);
  const { compiled, statements, earlierStatements } = rows.about;
  const tabs: Tab[] = ['Rows'];
  if (compiled) tabs.push('Compiled SQL');
  if (statements.length) tabs.push('Statements');
  if (rows.state !== 'saved') tabs.push('Chart');
  const [chosen, choose] = useState<Tab>('Rows');
  const tab = tabs.includes(chosen) ? chosen : 'Rows';
  return (
    <div className="dbt-Result" data-state={rows.state}>
      <div className="dbt-Result-bar">
        <Tabs tabs={tabs} current={tab} choose={choose} />
        {rows.state !== 'saved' && <RowTools rows={rows} hidden={tab !== 'Rows' && tab !== 'Chart'} />}
      </div>
      <div role="tabpanel" aria-label={tab}>
        {tab === 'Rows' && <GridHost rows={rows} />}
        {tab === 'Compiled SQL' && <Sql sql={compiled} />}
        {tab === 'Statements' && (
          <ol className="dbt-Statements" start={earlierStatements + 1}>
            {statements.map(({ sql, summary }, index) => (
              <li key={index}>
                <header className="dbt-mod-quiet">{summary}</header>
                {sql && <Sql sql={sql} />}
              </li>
            ))}
          </ol>
        )}
        {tab === 'Chart' && <Chart rows={rows} />}
      </div>
      <footer role="status">
        <span className="dbt-mod-quiet">{describe(rows)}</span>
        <span className="dbt-mod-problem">{rows.problem}</span>
      </footer>
    </div>
  );
}

function describe({ result, state, count, columns, selection }: Rows): string {
  const parts = [result.summary];
  if (selection.filter) parts.unshift(`Filtered to ${plural(count, 'row')}`);
  if (state === 'saved') {
    const whole = count === result.rowCount && columns.length === result.columnCount;
    const saved = whole
      ? 'saved rows'
      : `${plural(count, 'row')} × ${plural(columns.length, 'column')} saved`;
    parts.push(`${saved}; run the cell to sort, filter or chart`);
  }
  return parts.join(' · ');
}

function Tabs({ tabs, current, choose }: { tabs: Tab[]; current: Tab; choose: (tab: Tab) => void }) {
  const onKeyDown = ({ key, currentTarget }: React.KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = currentTarget.children[(tabs.indexOf(current) + step + tabs.length) % tabs.length];
    (next as HTMLElement).focus();
  };
  return (
    <div role="tablist" onKeyDown={onKeyDown}>
      {tabs.map(tab => (
        <button
          key={tab}
          role="tab"
          aria-selected={tab === current}
          tabIndex={tab === current ? 0 : -1}
          onClick={() => choose(tab)}
          onFocus={() => choose(tab)}
        >
          {tab}
        </button>
      ))}
    </div>
  );
}

function RowTools({ rows, hidden }: { rows: Rows; hidden: boolean }) {
  const [filter, setFilter] = useState(rows.selection.filter);
  const [exporting, setExporting] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => void rows.filter(filter.trim()), FILTER_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [rows, filter]);

  const exportWith = (deliver: (pieces: string[]) => void) => {
    setExporting(true);
    void rows
      .csv()
      .then(deliver, rows.report)
      .finally(() => setExporting(false));
  };
  const copy = () => {
    if (rows.count * rows.columns.length <= MOST_COPIED_VALUES) {
      exportWith(pieces => Clipboard.copyToSystem(pieces.join('')));
    } else {
      rows.report(`The clipboard takes ${plural(MOST_COPIED_VALUES, 'value')} at most. Filter, or download.`);
    }
  };
  return (
    <div className="dbt-Result-tools" hidden={hidden}>
      <SearchBox
        aria-label="Filter rows"
        placeholder="Filter: text, or id > 5"
        title={FILTER_HELP}
        value={filter}
        onChange={({ target }) => setFilter(target.value)}
        onKeyDown={({ key }) => key === 'Enter' && void rows.filter(filter.trim())}
      />
      <IconButton icon={copyIcon} label="Copy as CSV" disabled={exporting} onClick={copy} />
      <IconButton
        icon={downloadIcon}
        label="Download as CSV"
        disabled={exporting}
        onClick={() => exportWith(download)}
      />
    </div>
  );
}

function download(pieces: string[]): void {
  // Without a byte order mark, Excel does not read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(['\ufeff', ...pieces], { type: 'text/csv' }));
  Object.assign(document.createElement('a'), { href, download: 'result.csv' }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function GridHost({ rows }: { rows: Rows }) {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const grid = host.current && new Grid(host.current, rows);
    return () => grid?.dispose();
  }, [rows]);
  return <div className="dbt-Grid" ref={host} />;
}

function Sql({ sql }: { sql: string }) {
  const code = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => code.current?.replaceChildren(...highlightSql(sql)), [sql]);
  return (
    <div className="dbt-Result-sql">
      <pre className="dbt-Sql" ref={code} tabIndex={0} />
      <IconButton icon={copyIcon} label="Copy SQL" onClick={() => Clipboard.copyToSystem(sql)} />
    </div>
  );
}
