import { TunesmithError } from "../../domain/errors.ts";
import type { Clock } from "../../ports/clock.ts";

const LIMIT_MS = 2000;

/** A store may wait long for a server that is away. A probe or a scrape must answer first. */
export function withProbeTimeout<T>(read: Promise<T>, clock: Clock): Promise<T> {
  return new Promise((resolve, reject) => {
    const message = `The store gave no answer in ${LIMIT_MS / 1000} seconds.`;
    const cancel = clock.after(LIMIT_MS, () => reject(new TunesmithError("storage_unavailable", message)));
    read.then(resolve, reject).finally(cancel);
  });
}
