import { TunesmithError } from "../errors.ts";
import type { Run } from "./run.ts";

/** A child run is cancelled, resumed and deleted only with its parent, whose result depends on it. */
export function refuseIfChild({ id, parent }: Run, action: "cancel" | "resume" | "delete"): void {
  if (parent !== null) throw partOfRunError(`Run ${id}`, parent, action);
}

/** The refusal to act on something that belongs to a run, such as a child, a child's checkpoint or a dataset. */
export function partOfRunError(subject: string, run: string, action: string): TunesmithError {
  return new TunesmithError("conflict", `${subject} is part of run ${run}. To ${action} it, ${action} ${run}.`);
}
