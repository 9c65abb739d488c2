import { TunesmithError } from "../../src/domain/errors.ts";
import { longInput, shortInput } from "./inputs.ts";
import type { Target } from "./targets.ts";

/** A guard against super-linear time, not a speed check. It is processor time, which a busy machine does not stretch. */
const STALL_MS = 5000;

export interface Campaign {
  readonly seed: number;
  readonly cases: number;
  /** One case in so many is long. */
  readonly longEvery: number;
  readonly longBytes: number;
}

export function inputOf({ samples }: Target, { seed, longEvery, longBytes }: Campaign, index: number): Buffer {
  const own = seed * 1_000_003 + index;
  return (index + 1) % longEvery === 0 ? longInput(samples, own, longBytes) : shortInput(samples, own);
}

/** What went wrong, if the target threw anything but a TunesmithError, or stalled. */
export async function faultOf(target: Target, input: Buffer): Promise<string | undefined> {
  const before = process.cpuUsage();
  try {
    await target.read(input);
  } catch (error) {
    if (!(error instanceof TunesmithError))
      return String(error.stack ?? error)
        .split("\n", 3)
        .join(" ");
  }
  const ms = Math.round(process.cpuUsage(before).user / 1000);
  return ms > STALL_MS ? `it took ${ms} ms` : undefined;
}

/** With each long run folded to its unit and its count. */
export function describeInput(input: Buffer): string {
  const folded = input
    .toString("latin1")
    .replace(/(.{1,60}?)\1{50,}/gs, (run, unit) => `«${unit}»×${run.length / unit.length}`);
  return JSON.stringify(folded.slice(0, 400));
}
