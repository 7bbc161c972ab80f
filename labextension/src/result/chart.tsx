import { HTMLSelect } from '@jupyterlab/ui-components';
import React, { useCallback, useState } from 'react';

import { useAnswer } from '../hooks';
import { messageOf } from '../link';
import type { Aggregate, ChartSpec, Column, Point } from '../protocol';
import { type Rows, span } from './rows';

const AGGREGATES: Aggregate[] = ['sum', 'mean', 'min', 'max'];
const TICK_FORMAT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 6 });

/** A measure by a date or a category, where the result has them. */
function firstGuess(columns: Column[]): ChartSpec {
  const first = (kind: Column['kind']) => columns.findIndex(column => column.kind === kind);
  const x = [first('time'), first('text')].find(index => index >= 0) ?? 0;
  const y = columns.findLastIndex(
    ({ kind, name }, index) => kind === 'number' && index !== x && !/(^|_)id$/i.test(name),
  );
  return { x, y: y < 0 ? null : y, aggregate: 'sum' };
}

export function Chart({ rows }: { rows: Rows }) {
  const [spec, setSpec] = useState(() => firstGuess(rows.columns));
  const load = useCallback(() => rows.chart(spec), [rows, spec]);
  const { value: chart, error } = useAnswer(load, rows.selection);
  const options = rows.columns.map(({ name, kind }, value) => ({ label: name, value, kind }));
  return (
    <div className="dbt-Chart">
      <div className="dbt-Chart-controls" data-lm-suppress-shortcuts>
        {spec.y !== null && (
          <HTMLSelect
            aria-label="Aggregate"
            options={AGGREGATES}
            value={spec.aggregate}
            onChange={({ target }) => setSpec({ ...spec, aggregate: target.value as Aggregate })}
          />
        )}
        <HTMLSelect
          aria-label="Measure"
          options={[{ label: 'count of rows', value: '' }, ...options.filter(o => o.kind === 'number')]}
          value={spec.y ?? ''}
          onChange={({ target }) => setSpec({ ...spec, y: target.value ? Number(target.value) : null })}
        />
        by
        <HTMLSelect
          aria-label="Group by"
          options={options}
          value={spec.x}
          onChange={({ target }) => setSpec({ ...spec, x: Number(target.value) })}
        />
        <span className="dbt-mod-quiet">{error ? messageOf(error) : chart?.note}</span>
      </div>
      {chart?.points.length === 0 && <p className="dbt-Note">Nothing to draw.</p>}
      {!!chart?.points.length &&
        (chart.shape === 'bars' ? <Bars points={chart.points} /> : <Line points={chart.points} />)}
    </div>
  );
}

function Bars({ points }: { points: Point[] }) {
  const values = points.map(point => point.value);
  const percent = scale(Math.min(0, ...values), Math.max(0, ...values));
  return (
    <div className="dbt-Chart-bars">
      {points.map(({ label, value, text }, index) => (
        <React.Fragment key={index}>
          <span className={label === null ? 'dbt-mod-null' : ''} title={label ?? ''}>
            {label}
          </span>
          <div
            className="dbt-Chart-bar"
            style={{
              marginLeft: `${percent(Math.min(0, value))}%`,
              width: `${Math.abs(percent(value) - percent(0))}%`,
            }}
          />
          <span>{text}</span>
        </React.Fragment>
      ))}
    </div>
  );
}

function Line({ points }: { points: Point[] }) {
  const values = points.map(point => point.value);
  const ticks = roundTicks(Math.min(0, ...values), Math.max(0, ...values));
  const across = scale(points[0]?.position ?? 0, points.at(-1)?.position ?? 0);
  const down = scale(ticks.at(-1) ?? 0, ticks[0] ?? 0);
  const path = points.map(({ position, value }) => `${across(position)},${down(value)}`).join(' ');
  return (
    <svg className="dbt-Chart-line" role="img" aria-label="Line chart">
      {ticks.map(tick => (
        <g key={tick}>
          <line x2="100%" y1={`${down(tick)}%`} y2={`${down(tick)}%`} />
          <text x={-8} y={`${down(tick)}%`} dy="0.32em" textAnchor="end">
            {TICK_FORMAT.format(tick)}
          </text>
        </g>
      ))}
      <svg viewBox="0 0 100 100" preserveAspectRatio="none">
        <polyline points={path} />
      </svg>
      {points.map(({ label, position, value, text }, index) => (
        <circle key={index} cx={`${across(position)}%`} cy={`${down(value)}%`} r={points.length > 60 ? 1 : 3}>
          <title>{`${label ?? ''}: ${text}`}</title>
        </circle>
      ))}
      <text y="100%" dy="1.5em">
        {points[0]?.label}
      </text>
      <text x="100%" y="100%" dy="1.5em" textAnchor="end">
        {points.at(-1)?.label}
      </text>
    </svg>
  );
}

/** Maps `from` to 0 and `to` to 100. */
function scale(from: number, to: number): (value: number) => number {
  return value => (100 * (value - from)) / (to - from || 1);
}

/** About five round numbers that take in the range. */
function roundTicks(low: number, high: number): number[] {
  const rough = (high - low || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find(multiple => multiple * power >= rough) ?? 10);
  return span(Math.floor(low / step), Math.ceil(high / step) + 1).map(index => index * step);
}
