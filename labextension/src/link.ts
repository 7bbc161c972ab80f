import type { ISessionContext } from '@jupyterlab/apputils';
import { type Kernel, KernelMessage } from '@jupyterlab/services';
import type { JSONObject } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { COMM_TARGET, type GridMethods, type SessionMethods } from './protocol';

/** How long to wait before asking again, while the kernel opens the project. */
const RETRY_MS = 500;

type Params<Method> = Method extends (params: infer P) => unknown ? P : never;
type Answer<Method> = Method extends (params: never) => infer A ? Promise<A> : never;

/** There is no kernel, or dbtmagic is not loaded in it. */
export class Offline extends Error {
  constructor() {
    super('dbtmagic is not running in this notebook. Run %load_ext dbtmagic.');
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/**
 * One notebook's line to dbtmagic in its kernel.
 *
 * Opening a comm logs an error wherever the other side is missing. So neither side opens one: the kernel
 * lists a comm, and this looks it up. That also finds it again after the page is reloaded.
 */
export class KernelLink {
  /** A cell has run, or the kernel has changed. */
  readonly changed = new Signal<this, void>(this);
  /** The kernel has gone or is another one, so its results may be too. */
  readonly lost = new Signal<this, void>(this);

  private found = false;
  private subshellId: Promise<string | null> | undefined;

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

  grid<Name extends keyof GridMethods>(method: Name, params: Params<GridMethods[Name]>) {
    return this.request(method, params, true) as Answer<GridMethods[Name]>;
  }

  ask<Name extends keyof SessionMethods>(method: Name, params: Params<SessionMethods[Name]>) {
    return this.request(method, params, false) as Answer<SessionMethods[Name]>;
  }

  private reset(): void {
    this.subshellId = undefined;
    this.found = false;
    this.lost.emit();
    this.changed.emit();
  }

  private async request(method: string, params: unknown, concurrent: boolean): Promise<unknown> {
    const kernel = this.session.session?.kernel;
    if (!kernel || kernel.isDisposed || kernel.status.endsWith('restarting')) throw new Offline();
    const subshellId = concurrent ? await (this.subshellId ??= startSubshell(kernel)) : null;
    const envelope = { channel: 'shell', session: kernel.clientId, subshellId } as const;
    this.found ||= await hasComm(kernel, envelope);
    if (!this.found) throw new Offline();

    const future = kernel.sendShellMessage(
      KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
        ...envelope,
        msgType: 'comm_msg',
        content: { comm_id: COMM_TARGET, data: { method, params } as JSONObject },
      }),
    );
    const replies: { value?: unknown; error?: string; opening?: true }[] = [];
    future.onIOPub = message => {
      if (KernelMessage.isCommMsgMsg(message)) replies.push(message.content.data);
    };
    // A restart cancels the future.
    await future.done.catch(() => undefined);
    const [reply] = replies;
    this.found = reply !== undefined;
    if (!reply) throw new Offline();
    if (reply.error !== undefined) throw new Error(reply.error);
    if (!reply.opening) return reply.value;
    await new Promise(resolve => setTimeout(resolve, RETRY_MS));
    return this.request(method, params, concurrent);
  }
}

type Envelope = { channel: 'shell'; session: string; subshellId: string | null };

async function hasComm(kernel: Kernel.IKernelConnection, envelope: Envelope): Promise<boolean> {
  const request = KernelMessage.createMessage<KernelMessage.ICommInfoRequestMsg>({
    ...envelope,
    msgType: 'comm_info_request',
    content: { target_name: COMM_TARGET },
  });
  const done = kernel.sendShellMessage(request, true).done.catch(() => undefined);
  const content = ((await done) as KernelMessage.ICommInfoReplyMsg | undefined)?.content;
  return content?.status === 'ok' && COMM_TARGET in content.comms;
}

/** A subshell answers on a thread of its own, while a cell runs. */
async function startSubshell(kernel: Kernel.IKernelConnection): Promise<string | null> {
  if (!kernel.supportsSubshells) return null;
  const reply = await kernel.requestCreateSubshell({}).done.catch(() => undefined);
  return reply?.content.subshell_id ?? null;
}
