import type { Container } from "inversify";
import type { RequestsInFlight } from "../adapters/http/requests-in-flight.ts";
import { Spreading } from "../app/runs/sharding/spreading.ts";
import { Shutdown } from "../app/runs/shutdown.ts";
import { TOKENS } from "../app/tokens.ts";
import { unlessAborted } from "../domain/unless-aborted.ts";
import { type Cleanups, cleanUp } from "./cleanups.ts";

/** A database that hangs never lets its connections close. To give up is as safe as to be killed. */
const CLOSE_MS = 10_000;

/** The `stop` and `close` of a service or a worker that has started. */
export function waysToEnd(container: Container, requests: RequestsInFlight | undefined, cleanups: Cleanups) {
  const [shutdown, queue] = [container.get(Shutdown), container.get(TOKENS.queue)];
  const limitMs = container.get(TOKENS.config).runs.stop_seconds * 1000;
  const logger = container.get(TOKENS.logger);
  /** The queue first, so that it hands no job to a worker that is leaving. */
  const begin = (): Promise<void> => {
    const drained = queue.drain();
    shutdown.begin();
    return drained;
  };
  const close = async (): Promise<void> => {
    await Promise.all([begin(), cleanUp(cleanups)]);
  };
  const stop = async (): Promise<void> => {
    // It listens until then, so that /readyz can say that it is stopping.
    const finished = Promise.all([begin(), container.get(Spreading).drain(), requests?.answered()]).then(() =>
      requests?.drain(),
    );
    await unlessAborted(finished, AbortSignal.timeout(limitMs)).catch(() =>
      logger.warn("runs.stop_seconds is up, so what is still in progress is cut short"),
    );
    await unlessAborted(close(), AbortSignal.timeout(CLOSE_MS)).catch((error: unknown) => {
      if (!(error instanceof DOMException && error.name === "TimeoutError")) throw error;
      logger.warn("closing is taking too long, so connections are left open");
    });
  };
  return { stop, close };
}
