import { parseSource } from "../analysis/inputs.ts";
import { isRecord } from "../collections.ts";
import { isChatOnly, type PinnedModels } from "../models/pinned-model.ts";
import { runOfCheckpoint } from "./checkpoint.ts";
import type { Run } from "./run.ts";

export interface DependedOnRun {
  readonly id: string;
  /** The sampler paths of the run's own checkpoints. They identify a checkpoint that the config names by an alias. */
  readonly adapters: ReadonlySet<string>;
}

/** Says how a run depends on an earlier one, such as "extends it". Undefined if it does not. */
export function useBy({ kind, spec }: Run, models: PinnedModels, { id, adapters }: DependedOnRun): string | undefined {
  if (spec.extends === id) return "extends it";
  if (spec.replies_from === id) return "regrades it";
  if (analysesIn(spec).includes(id)) return "uses its outputs";
  const names = Object.entries(models).flatMap(([name, model]) => {
    if (model.tuned?.run === id) return [name];
    if (isChatOnly(model) || model.samplerPath === undefined) return [];
    return adapters.has(model.samplerPath) || runOfCheckpoint(name) === id ? [name] : [];
  });
  if (names.length === 0) return undefined;
  if (names.some((name) => name === spec.base_model)) return "starts from it";
  return kind === "eval" && names.some((name) => name === spec.model) ? "evaluates it" : `uses ${names[0]}`;
}

/** The earlier analyses whose outputs an analysis takes. */
export function analysesIn({ kind, from, ops }: Run["spec"]): string[] {
  return kind === "analysis" ? [...(typeof from === "string" ? [from] : []), ...sourcesIn(ops)] : [];
}

/** Finds the run ids in an operation's options, where any key may name another run's output as RUN/NAME. */
function sourcesIn(options: unknown): string[] {
  if (Array.isArray(options) || isRecord(options)) return Object.values(options).flatMap(sourcesIn);
  const { run = "" } = parseSource(typeof options === "string" ? options : undefined);
  return /^a\d{3,}$/.test(run) ? [run] : [];
}
