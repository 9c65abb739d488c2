import { didYouMean } from "../../../domain/text/nearest.ts";
import type { TaskName, TuneRequest, TuneSpec } from "../../../domain/tuning/tune-spec.ts";
import { specError } from "../../../domain/validation.ts";
import type { Candidate } from "./candidate.ts";
import { linear } from "./linear.ts";
import { lora } from "./lora.ts";
import { nearest } from "./nearest.ts";
import { prompted, rival } from "./prompted.ts";
import { tagger } from "./tagger.ts";

const CANDIDATES: readonly Candidate[] = [nearest, linear, tagger, prompted, lora];

/** The candidates that a spec names, or else all that suit its task. */
export function candidatesFor({
  task,
  candidates: names,
}: Pick<TuneRequest, "candidates"> & { task: TaskName }): Candidate[] {
  const suited = CANDIDATES.filter(({ tasks }) => tasks?.includes(task) ?? true);
  const known = suited.map(({ name }) => name);
  const unknown = names?.find((name) => !known.includes(name));
  if (unknown === undefined) return suited.filter(({ name }) => names?.includes(name) ?? true);
  const fact = `there is no candidate "${unknown}" for ${task}.${didYouMean(unknown, known)}`;
  throw specError("candidates", `${fact} Choose from ${known.join(", ")}, and name other models under \`rivals\`.`);
}

export function isCandidate(name: string): boolean {
  return CANDIDATES.some((candidate) => candidate.name === name);
}

export function usesBaseModel(name: string): boolean {
  return CANDIDATES.some((candidate) => candidate.name === name && candidate.usesBaseModel);
}

export type Entrant = Candidate & { readonly mayWin: boolean };

/** All that a run tries. `nearest` is always among them, as a baseline and to find the examples for prompts. */
export function entrantsOf(spec: TuneSpec): Entrant[] {
  const chosen = [...candidatesFor(spec), ...spec.rivals.map(rival)].map((each) => ({ ...each, mayWin: true }));
  return spec.candidates.includes(nearest.name) ? chosen : [{ ...nearest, mayWin: false }, ...chosen];
}
