import { useEffect, useRef, useState } from "preact/hooks";
import { TunesmithError } from "../../../../../domain/errors.ts";
import { MAX_PAGE_SIZE } from "../../../../../domain/page.ts";
import type { StepMetrics } from "../../../../../domain/runs/run.ts";
import { client, isUnreachable } from "../../../api.ts";
import type { Histories } from "./curves.ts";
import { catchUp, type ReadSteps } from "./history.ts";

/** A redraw reads every step, so pages share one, and the longer the run, the more of them do. */
const redrawAfterMs = (steps: number): number => 200 + steps / 50;

interface Followed {
  /** In the order of the ids, and undefined until something has been read. */
  readonly histories?: Histories;
  readonly error?: Error;
}

/** Polls rather than listens to `/events`: a browser gives a server six connections, and each stream would hold one. */
export function useHistories(ids: readonly string[], pollMs: number): Followed {
  const held = useRef(new Map<string, readonly StepMetrics[]>());
  const [state, setState] = useState<Followed>({});

  useEffect(() => {
    const left = new AbortController();
    const steps = held.current;
    for (const id of steps.keys()) if (!ids.includes(id)) steps.delete(id);
    const errors = new Map<string, Error>();
    let redraw: number | undefined;
    const show = (): void => {
      clearTimeout(redraw);
      redraw = undefined;
      const [error] = errors.values();
      if (!left.signal.aborted) setState({ histories: new Map(ids.map((id) => [id, steps.get(id) ?? []])), error });
    };

    const follow = async (id: string): Promise<void> => {
      const read: ReadSteps = (cursor) =>
        client({ signal: left.signal }).metrics(id).page({ limit: MAX_PAGE_SIZE, cursor: cursor?.toString() });
      for (let first = true; !left.signal.aborted; first = false) {
        try {
          for await (const next of catchUp(steps.get(id) ?? [], read)) {
            steps.set(id, next);
            redraw ??= setTimeout(show, redrawAfterMs(next.length));
          }
          if (errors.delete(id) || first || redraw) show();
        } catch (thrown) {
          // Anything but an answer from the service is a lost connection, perhaps in the middle of a page.
          if (thrown instanceof TunesmithError && !isUnreachable(thrown)) {
            errors.set(id, thrown);
            show();
            if (thrown.code === "not_found") return;
          }
        }
        await new Promise((resolve) => setTimeout(resolve, pollMs));
      }
    };

    for (const id of ids) void follow(id);
    return () => left.abort();
  }, [ids.join(), pollMs]);

  return state;
}
