import { LabIcon, ReactWidget, refreshIcon } from '@jupyterlab/ui-components';
import type { Message } from '@lumino/messaging';
import React, { useCallback, useState } from 'react';

import { IconButton, SearchBox } from '../controls';
import { useAnswer, useSignal } from '../hooks';
import { messageOf, Offline } from '../link';
import type { DbtNotebook } from '../notebook';
import { ProjectEntry, ResultEntry } from './entries';

const PAGE = 50;
const PAUSE_MS = 80;

const dbtIcon = new LabIcon({
  name: 'dbtmagic:icon',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16">' +
    '<g class="jp-icon3" fill="#616161"><rect x="1" y="2" width="8" height="7" rx="1.5"/>' +
    '<rect x="1" y="15" width="8" height="7" rx="1.5"/><rect x="15" y="8.5" width="8" height="7" rx="1.5"/>' +
    '<path d="M9 4.5h4V11h2v2h-2v6.5H9v-2h2v-11H9z"/></g></svg>',
});

/** The side panel. While hidden it renders nothing, and so asks the kernel nothing. */
export class SidePanel extends ReactWidget {
  private notebook: DbtNotebook | undefined;

  constructor() {
    super();
    this.id = 'dbtmagic-panel';
    this.title.icon = dbtIcon;
    this.title.caption = 'dbt';
    this.addClass('dbt-Panel');
  }

  follow(notebook: DbtNotebook | undefined): void {
    this.notebook = notebook;
    this.update();
  }

  protected override onAfterShow(): void {
    this.update();
  }

  protected override onAfterHide(): void {
    this.update();
  }

  protected override onActivateRequest(message: Message): void {
    super.onActivateRequest(message);
    requestAnimationFrame(() => this.node.querySelector('input')?.focus());
  }

  protected render() {
    if (!this.isVisible) return <></>;
    if (!this.notebook) return <p className="dbt-Note">Open a notebook to see its dbt project.</p>;
    return <Contents key={this.notebook.panel.id} notebook={this.notebook} />;
  }
}

function Contents({ notebook }: { notebook: DbtNotebook }) {
  const { link } = notebook;
  const revision = useSignal(link.changed);
  const [text, setText] = useState('');
  const [limit, setLimit] = useState(PAGE);
  const loadOverview = useCallback(() => link.ask('overview', {}), [link]);
  const loadSections = useCallback(() => link.ask('search', { text, limit }), [link, text, limit]);
  const overview = useAnswer(loadOverview, revision, PAUSE_MS);
  const sections = useAnswer(loadSections, revision, PAUSE_MS);
  const error = overview.error ?? sections.error;
  const results = overview.value?.results.filter(({ name }) =>
    name.toLowerCase().includes(text.trim().toLowerCase()),
  );
  return (
    <>
      <header className="dbt-Panel-header">
        <h2>{overview.value?.project ?? 'dbt'}</h2>
        {overview.value && (
          <span className="dbt-Panel-target" title="The target in use">
            {overview.value.target} · {overview.value.adapter}
          </span>
        )}
        <IconButton icon={refreshIcon} label="Refresh" onClick={() => link.changed.emit()} />
      </header>
      <SearchBox
        aria-label="Search the project"
        placeholder="Search names and columns"
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <div className="dbt-Panel-sections">
        {!!error && (
          <p className={error instanceof Offline ? 'dbt-Note' : 'dbt-Note dbt-mod-problem'}>
            {messageOf(error)}
          </p>
        )}
        {!error && !results && <p className="dbt-Note">Waiting for the kernel…</p>}
        {results && (
          <Group title="Results" total={results.length}>
            {results.map(result => (
              <ResultEntry key={result.name} {...{ notebook, result, revision }} />
            ))}
            {!results.length && !text && <p className="dbt-Note">Store one with %%dbt -o NAME.</p>}
          </Group>
        )}
        {sections.value?.map(({ title, total, entries }) => (
          <Group key={title} title={title} total={total}>
            {entries.map(entry => (
              <ProjectEntry key={entry.key} {...{ notebook, entry, revision }} />
            ))}
            {total > entries.length && (
              <button className="dbt-Link dbt-Note" onClick={() => setLimit(limit * 4)}>
                Show more
              </button>
            )}
          </Group>
        ))}
      </div>
    </>
  );
}

function Group({ title, total, children }: { title: string; total: number; children: React.ReactNode }) {
  return (
    <details className="dbt-Group" aria-label={title} open>
      <summary>
        {title} <span className="dbt-mod-quiet">{total.toLocaleString('en')}</span>
      </summary>
      {children}
    </details>
  );
}
