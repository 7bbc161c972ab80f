import { jinja } from '@codemirror/lang-jinja';
import { pythonLanguage } from '@codemirror/lang-python';
import { SQLDialect } from '@codemirror/lang-sql';
import { yamlLanguage } from '@codemirror/lang-yaml';
import { Language, LanguageSupport, StreamLanguage } from '@codemirror/language';
import { jupyterHighlightStyle } from '@jupyterlab/codemirror';
import { type Input, Parser, type TreeFragment } from '@lezer/common';
import { highlightCode } from '@lezer/highlight';

export type BodyKind = 'sql' | 'python' | 'yaml' | 'text';

/** The `%%dbt` line with the blank lines that IPython allows above it. */
export function magicLine(source: string): string | undefined {
  return /^\s*%%dbt(?!\S).*/.exec(source)?.[0];
}

/** What the body of this cell is written in, or undefined if it is not a dbt cell. */
export function bodyKind(source: string): BodyKind | undefined {
  const line = magicLine(source);
  if (line === undefined) return undefined;
  const verb = line.trim().split(/\s+/)[1];
  if (verb === 'seed') return 'text';
  if (verb === 'yaml') return 'yaml';
  return verb === 'model' && /\s--language[\s=]+["']?python\b/.test(line) ? 'python' : 'sql';
}

// The stock dialects reserve hundreds of words, such as `name` and `value`, that are usually columns.
const sqlLanguage = SQLDialect.define({
  keywords:
    'all alter analyze and anti any as asc asof attach begin between by call cascade case cast checkpoint ' +
    'commit constraint copy create cross cube current default delete desc describe distinct drop else end ' +
    'except exclude exists explain fetch filter following for foreign from full grant group grouping having ' +
    'if ilike in inner insert intersect interval into is join lateral left like limit matched materialized ' +
    'merge natural not nulls offset on or order outer over overwrite partition pivot pragma preceding ' +
    'primary qualify recursive references rename replace returning revoke right rollback rollup row rows ' +
    'schema select semi set show summarize table tablesample temp temporary then to truncate unbounded ' +
    'union unique unnest unpivot update use using values view when where window with within',
  builtin:
    'abs array_agg avg ceil coalesce concat count current_date current_timestamp date_diff date_part ' +
    'date_trunc dense_rank extract first_value floor greatest lag last_value lead least length lower max ' +
    'median min nullif rank round row_number string_agg substring sum trim try_cast upper',
  doubleDollarQuotedStrings: true,
  identifierQuotes: '"`',
}).language;

/** Reads the magic line as spaces, so that it cannot open a string or a comment in the body. */
class BodyParser extends Parser {
  constructor(private readonly body: Parser) {
    super();
  }

  createParse(input: Input, _: readonly TreeFragment[], ranges: readonly { from: number; to: number }[]) {
    const source = input.read(0, input.length);
    const skipped = magicLine(source)?.length ?? 0;
    // lang-jinja's grammar lacks the dashes of `{{- x -}}`.
    const body = source.slice(skipped).replace(/(?<=\{\{)-|-(?=\}\})/g, ' ');
    return this.body.startParse(' '.repeat(skipped) + body, [], ranges);
  }
}

function cellLanguage(body: Language): Language {
  return new Language(body.data, new BodyParser(body.parser), [], body.name);
}

function withJinja(base: Language): Language {
  return jinja({ base: new LanguageSupport(base) }).language;
}

export const LANGUAGES: Record<BodyKind, Language> = {
  sql: cellLanguage(withJinja(sqlLanguage)),
  yaml: cellLanguage(withJinja(yamlLanguage)),
  python: cellLanguage(pythonLanguage),
  text: StreamLanguage.define({ token: stream => (stream.skipToEnd(), null) }),
};

const LONGEST_HIGHLIGHTED = 50_000;

/** SQL in the editor's colours. */
export function highlightSql(sql: string): (Node | string)[] {
  const head = sql.slice(0, LONGEST_HIGHLIGHTED);
  const nodes: (Node | string)[] = [];
  highlightCode(
    head,
    sqlLanguage.parser.parse(head),
    jupyterHighlightStyle,
    (textContent, className) =>
      nodes.push(
        className ? Object.assign(document.createElement('span'), { textContent, className }) : textContent,
      ),
    () => nodes.push('\n'),
  );
  return [...nodes, sql.slice(LONGEST_HIGHLIGHTED)];
}
