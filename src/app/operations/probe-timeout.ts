import { TunesmithError } from "../../domain/errors.ts";
import type { Clock } from "../../ports/clock.ts";

const LIMIT_MS = 2000;

/** Limits a store read for a health probe or metrics scrape, since a store may wait long for an unavailable server. */
export function withProbeTimeout<T>(read: Promise<T>, clock: Clock): Promise<T> {
  return new Promise((resolve, reject) => {
    const message = `The store gave no answer in ${LIMIT_MS / 1000} seconds.`;
    const cancel = clock.after(LIMIT_MS, () => reject(new TunesmithError("storage_unavailable", message)));
    read.then(resolve, reject).finally(cancel);
  });
}
