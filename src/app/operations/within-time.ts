import { TunesmithError } from "../../domain/errors.ts";
import type { Clock } from "../../ports/clock.ts";

/** Stops waiting for a store that hangs, as one does when its network is cut. */
export function withinTime<T>(read: Promise<T>, ms: number, clock: Clock): Promise<T> {
  return new Promise((resolve, reject) => {
    const message = `The store gave no answer in ${ms / 1000} seconds.`;
    const cancel = clock.after(ms, () => reject(new TunesmithError("storage_unavailable", message)));
    read.then(resolve, reject).finally(cancel);
  });
}
