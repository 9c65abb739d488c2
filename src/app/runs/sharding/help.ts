import { type ErrorCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { PartError } from "../../../ports/part-store.ts";
import type { Hand } from "./hand.ts";
import { Shift, type Site } from "./shift.ts";

/** Long enough to bridge the gaps in a pipeline's flow, so that its models are not opened again and again. */
const LINGER_MS = 2000;

/** Faults of this worker rather than of the run. Another worker may well succeed. */
const OWN_FAULTS: readonly ErrorCode[] = ["conflict", "storage_unavailable", "disk_full", "backend_crashed"];

export interface HelpTerms {
  /** Gives up the calls in flight. */
  readonly signal: AbortSignal;
  /** If so, the helper finishes the parts that it holds, and takes no more. */
  mustGiveWay(): boolean;
}

/** A helper's side of a run that is spread. An error that would end the run if the leader met it is passed to it. */
export async function help(site: Site, hand: Hand, { signal, mustGiveWay }: HelpTerms): Promise<void> {
  const shift = new Shift(site, hand, { signal, staysOn: (idleMs) => idleMs < LINGER_MS && !mustGiveWay() });
  try {
    await shift.work();
  } catch (error) {
    await shift.letGo(signal.aborted ? undefined : faultOfRun(error));
    throw error;
  }
}

function faultOfRun(error: unknown): PartError | undefined {
  if (!(error instanceof TunesmithError)) return { code: "internal", message: messageOf(error) };
  return OWN_FAULTS.includes(error.code) ? undefined : error;
}
