import { useCallback, useEffect, useState } from "preact/hooks";
import type { Run } from "../../domain/runs/run.ts";
import type { ApiMethods } from "../client/api-methods.ts";
import { sleep } from "../client/transport.ts";
import { asError, client, isUnreachable } from "./api.ts";

const RETRY_MS = 1000;

/** Data from the service. It is still loading while both `data` and `error` are undefined. */
export interface FetchState<T> {
  readonly data?: T;
  readonly error?: Error;
  /** Fetches the data again, and keeps showing the old data meanwhile. */
  readonly reload: () => void;
}

/**
 * Loads data through the client, and again whenever `deps` change. Loads nothing while `load` is undefined.
 * Leaving the view aborts the request, which also stops the service's work on it.
 */
export function useResource<T>(
  load: ((api: ApiMethods) => Promise<T>) | undefined,
  deps: readonly unknown[],
  { pollMs }: { pollMs?: number } = {},
): FetchState<T> {
  return useSubscription<T>(
    load && (async (signal, publish) => publish(await load(client({ signal })))),
    JSON.stringify(deps),
    pollMs,
  );
}

/** Follows a run's events until it finishes, across restarts of the service. */
export function useLiveRun(id: string): FetchState<Run> {
  return useSubscription<Run>(async (signal, publish) => {
    for await (const { event, data } of client().events(id, { signal, retryDelaysMs: [] })) {
      if (event === "run") publish(data);
    }
  }, id);
}

/** Holds the latest value that `read` published for `key`. While the service is unreachable, keeps it and retries. */
function useSubscription<T>(
  read: ((signal: AbortSignal, publish: (data: T) => void) => Promise<void>) | undefined,
  key: string,
  pollMs?: number,
): FetchState<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: Error }>({});
  const [attempt, setAttempt] = useState(0);
  const reload = useCallback(() => setAttempt((count) => count + 1), []);

  useEffect(() => {
    if (!read) return;
    const controller = new AbortController();
    const { signal } = controller;
    const poll = async (): Promise<void> => {
      while (!signal.aborted) {
        let delayMs = pollMs;
        try {
          await read(signal, (data) => setState({ key, data }));
        } catch (error) {
          if (signal.aborted) return;
          if (isUnreachable(error)) delayMs = RETRY_MS;
          else setState({ key, error: asError(error) });
        }
        if (!delayMs) return;
        await sleep(delayMs);
      }
    };
    void poll();
    return () => controller.abort();
  }, [read === undefined, key, pollMs, attempt]);

  return read && state.key === key ? { data: state.data, error: state.error, reload } : { reload };
}

export interface AsyncAction<Args extends unknown[]> {
  /** Starts the action. It never throws: a failure is stored in `error`. */
  readonly run: (...args: Args) => void;
  readonly busy: boolean;
  readonly error?: Error;
}

/** Tracks the state of an asynchronous action that a button or a form starts. */
export function useAction<Args extends unknown[]>(act: (...args: Args) => Promise<unknown>): AsyncAction<Args> {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const run = (...args: Args): void => {
    setState({ busy: true });
    act(...args).then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, error: asError(error) }),
    );
  };
  return { ...state, run };
}

/** Like `useAction`, with an `onSubmit` handler for a form. Submitting again is ignored while the action is running. */
export function useFormAction(act: (form: FormData) => Promise<unknown>) {
  const { run, busy, error } = useAction(act);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!busy) run(new FormData(event.currentTarget as HTMLFormElement));
  };
  return { submit, busy, error };
}
