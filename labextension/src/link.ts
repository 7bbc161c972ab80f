import type { ISessionContext } from '@jupyterlab/apputils';
import { type Kernel, KernelMessage } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import { type GridMethods, type SessionMethods, TARGET } from './protocol';

/** How long to wait before asking again, while the kernel opens the project. */
const RETRY_MS = 500;

type Params<Method> = Method extends (params: infer P) => unknown ? P : never;
type Answer<Method> = Method extends (params: never) => infer A ? Promise<A> : never;
type Channel = 'shell' | 'control';
type Reply = { value?: unknown; error?: string; opening?: true };

/** There is no kernel, or dbtmagic is not loaded in it. */
export class Offline extends Error {
  constructor() {
    super('dbtmagic is not running in this notebook. Run %load_ext dbtmagic.');
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** One notebook's line to dbtmagic in its kernel. dbtmagic/notebook/lab/channel.py says why it is not a comm. */
export class KernelLink {
  /** A cell has run, or the kernel has changed. */
  readonly changed = new Signal<this, void>(this);
  /** The kernel has gone or is another one, so its results may be too. */
  readonly lost = new Signal<this, void>(this);

  constructor(private readonly session: ISessionContext) {
    session.kernelChanged.connect(() => this.reset(), this);
    session.statusChanged.connect((_, status) => {
      if (status === 'restarting' || status === 'autorestarting' || status === 'dead') this.reset();
    }, this);
    session.iopubMessage.connect((_, message) => {
      const parent = message.parent_header as Partial<KernelMessage.IHeader>;
      const idle = KernelMessage.isStatusMsg(message) && message.content.execution_state === 'idle';
      if (idle && parent.msg_type === 'execute_request') this.changed.emit();
    }, this);
  }

  /** Answered even while a cell runs. */
  grid<Name extends keyof GridMethods>(method: Name, params: Params<GridMethods[Name]>) {
    return this.request(method, params, 'control') as Answer<GridMethods[Name]>;
  }

  /** Answered after the cells that are queued. */
  ask<Name extends keyof SessionMethods>(method: Name, params: Params<SessionMethods[Name]>) {
    return this.request(method, params, 'shell') as Answer<SessionMethods[Name]>;
  }

  private reset(): void {
    this.lost.emit();
    this.changed.emit();
  }

  private async request(method: string, params: unknown, channel: Channel): Promise<unknown> {
    const kernel = this.session.session?.kernel;
    if (!kernel || kernel.isDisposed || kernel.status.endsWith('restarting')) throw new Offline();
    const reply = await send(kernel, channel, { target_name: TARGET, method, params });
    if (!reply) throw new Offline();
    if (reply.error !== undefined) throw new Error(reply.error);
    if (!reply.opening) return reply.value;
    await new Promise(resolve => setTimeout(resolve, RETRY_MS));
    return this.request(method, params, channel);
  }
}

/** Gives nothing where dbtmagic is not loaded, or the kernel restarts meanwhile. */
async function send(kernel: Kernel.IKernelConnection, channel: Channel, content: object) {
  const message = KernelMessage.createMessage<KernelMessage.ICommInfoRequestMsg>({
    channel: 'shell',
    msgType: 'comm_info_request',
    session: kernel.clientId,
    content,
  });
  // The control channel takes all that the shell channel does, which JupyterLab's types leave out.
  const future =
    channel === 'shell'
      ? kernel.sendShellMessage(message, true)
      : kernel.sendControlMessage({ ...message, channel } as unknown as KernelMessage.IControlMessage, true);
  const reply = await future.done.catch(() => undefined);
  return (reply?.content as { answer?: Reply } | undefined)?.answer;
}
