import type { IRenderMime } from '@jupyterlab/rendermime';
import { ReactWidget } from '@jupyterlab/ui-components';
import React from 'react';

import type { KernelLink } from '../link';
import { type Result, RESULT_MIME_TYPE } from '../protocol';
import { Rows } from './rows';
import { ResultView } from './view';

class ResultRenderer extends ReactWidget implements IRenderMime.IRenderer {
  private rows: Rows | undefined;

  constructor(private readonly link: KernelLink) {
    super();
    // MathJax would typeset whatever stands between two dollar signs.
    this.addClass('mathjax_ignore');
    this.addClass('tex2jax_ignore');
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.rows?.dispose();
    this.rows = new Rows(model.data[RESULT_MIME_TYPE] as Result, this.link);
    this.update();
    return Promise.resolve();
  }

  override dispose(): void {
    this.rows?.dispose();
    super.dispose();
  }

  protected render() {
    return this.rows ? <ResultView key={this.rows.result.id} rows={this.rows} /> : null;
  }
}

export function resultRendererFactory(link: KernelLink): IRenderMime.IRendererFactory {
  return {
    // Safe in an untrusted notebook, since the payload is only ever written as text.
    safe: true,
    mimeTypes: [RESULT_MIME_TYPE],
    // Ahead of the HTML in the same output, whose rank is 50.
    defaultRank: 40,
    createRenderer: () => new ResultRenderer(link),
  };
}
