import type { LabIcon } from '@jupyterlab/ui-components';
import React from 'react';

export function IconButton(props: { icon: LabIcon; label: string; disabled?: boolean; onClick: () => void }) {
  const { icon, label, ...rest } = props;
  return (
    <button type="button" className="dbt-IconButton" title={label} aria-label={label} {...rest}>
      <icon.react tag="span" width="16px" height="16px" />
    </button>
  );
}

export function SearchBox(props: React.InputHTMLAttributes<HTMLInputElement>) {
  return <input className="dbt-Input" type="search" spellCheck={false} {...props} />;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
