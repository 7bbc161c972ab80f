import type { ISignal } from '@lumino/signaling';
import { useEffect, useLayoutEffect, useState } from 'react';

/** Render again whenever the signal is emitted. Returns how often it has been. */
export function useSignal<Sender>(signal: ISignal<Sender, void>): number {
  const [count, setCount] = useState(0);
  // A plain effect runs some time after drawing, and would miss what is emitted in between.
  useLayoutEffect(() => {
    const bump = () => setCount(before => before + 1);
    signal.connect(bump);
    return () => void signal.disconnect(bump);
  }, [signal]);
  return count;
}

export type Loaded<T> = { value?: T; error?: unknown };

/**
 * The answer to the newest `load`, which must come from `useCallback`; a new `revision` asks again.
 * The last answer stays until the next arrives, so that nothing flickers.
 */
export function useAnswer<T>(load: () => Promise<T>, revision: unknown, delay = 0): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    let wanted = true;
    const timer = setTimeout(() => {
      load().then(
        value => wanted && setLoaded({ value }),
        (error: unknown) => wanted && setLoaded({ error }),
      );
    }, delay);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [load, revision, delay]);
  return loaded;
}
