import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';

const STDERR = 'application/vnd.jupyter.stderr';
const ERROR = 'application/vnd.jupyter.error';
/** How dbtmagic writes a place in a file, on a line of its own: `  macros/cents.sql:3, in cents`. */
const PLACE = /(?<=^ {2})(\S.*\.(?:sql|py|ya?ml|md|csv):\d+)(?=$|, in )/m;

type Open = (label: string, line: number) => void;

/** Makes the places in dbtmagic's errors open their files. Every other error is drawn as before. */
export function linkErrorPlaces(rendermime: IRenderMimeRegistry, open: Open): void {
  const stock = rendermime.getFactory(STDERR);
  if (!stock) return;
  rendermime.addFactory(
    {
      safe: stock.safe,
      mimeTypes: [STDERR],
      createRenderer(options) {
        const renderer = stock.createRenderer(options);
        const renderStock = renderer.renderModel.bind(renderer);
        renderer.renderModel = async model => {
          const { ename, evalue, traceback } = (model.data[ERROR] ?? {}) as KernelError;
          // Python's own tracebacks start with frames, and dbtmagic's with the name of the error.
          if (
            !evalue ||
            !PLACE.test(evalue) ||
            !traceback?.[0]?.startsWith(`\x1b[31m${ename ?? ''}\x1b[0m: `)
          ) {
            return renderStock(model);
          }
          renderer.node.replaceChildren(drawError(ename ?? '', evalue, open));
        };
        return renderer;
      },
    },
    rendermime.getRank(STDERR),
  );
}

type KernelError = { ename?: string; evalue?: string; traceback?: string[] };

function drawError(name: string, message: string, open: Open): HTMLElement {
  const heading = Object.assign(document.createElement('span'), {
    className: 'ansi-red-fg',
    textContent: name,
  });
  // Splitting leaves the places at the odd positions.
  const parts = message.split(PLACE).map((text, index) => {
    if (index % 2 === 0) return text;
    const colon = text.lastIndexOf(':');
    const link = Object.assign(document.createElement('button'), {
      className: 'dbt-Link',
      textContent: text,
    });
    link.addEventListener('click', () => open(text.slice(0, colon), Number(text.slice(colon + 1))));
    return link;
  });
  const pre = Object.assign(document.createElement('pre'), { className: 'dbt-Error' });
  pre.append(heading, ': ', ...parts);
  return pre;
}
