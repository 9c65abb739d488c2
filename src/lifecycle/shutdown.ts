import type { Container } from "inversify";
import type { RequestsInFlight } from "../adapters/http/requests-in-flight.ts";
import { ShardHelper } from "../app/runs/sharding/shard-helper.ts";
import { Shutdown } from "../app/runs/shutdown.ts";
import { TOKENS } from "../app/tokens.ts";
import { unlessAborted } from "../domain/unless-aborted.ts";

/** Functions that each undo one step of start-up. They are run in reverse order. */
export type CleanupStack = (() => unknown)[];

export async function startOrCleanUp<T>(start: (cleanups: CleanupStack) => Promise<T>): Promise<T> {
  const cleanups: CleanupStack = [];
  try {
    return await start(cleanups);
  } catch (error) {
    await cleanUp(cleanups);
    throw error;
  }
}

async function cleanUp(cleanups: CleanupStack): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

/** How long to wait for connections to close, since a hung database never lets them. Giving up is as safe as a kill. */
const CLOSE_MS = 10_000;

/** Builds the `stop` (graceful) and `close` (immediate) methods of a running service or worker. */
export function shutdownMethods(container: Container, requests: RequestsInFlight | undefined, cleanups: CleanupStack) {
  const [shutdown, queue] = [container.get(Shutdown), container.get(TOKENS.queue)];
  const limitMs = container.get(TOKENS.config).runs.stop_seconds * 1000;
  const logger = container.get(TOKENS.logger);
  /** The queue is drained first, so that it gives no new job to a worker that is shutting down. */
  const beginShutdown = (): Promise<void> => {
    const drained = queue.drain();
    shutdown.begin();
    return drained;
  };
  const close = async (): Promise<void> => {
    await Promise.all([beginShutdown(), cleanUp(cleanups)]);
  };
  const stop = async (): Promise<void> => {
    // The server keeps listening until the work in progress is saved, so that /readyz can report that it is stopping.
    const finished = Promise.all([beginShutdown(), container.get(ShardHelper).drain(), requests?.answered()]).then(() =>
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
