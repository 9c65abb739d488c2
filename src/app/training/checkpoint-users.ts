import { isChatOnly } from "../../domain/models/pinned-model.ts";
import {
  type Checkpoint,
  checkpointsByModel,
  FINAL_CHECKPOINT,
  runOfCheckpoint,
} from "../../domain/runs/checkpoint.ts";
import type { Run } from "../../domain/runs/run.ts";
import { useBy } from "../../domain/runs/uses.ts";
import type { Holdings } from "../../ports/custodian.ts";
import { type Config, onlyChats } from "../config/config.ts";

/** What needs one of a run's `saved` checkpoints, each as a clause such as "run v001 evaluates it". */
export async function* usersOfCheckpoint(
  checkpoint: Checkpoint,
  { run, saved }: { run: Run; saved: readonly Checkpoint[] },
  holdings: Holdings,
  config: Config,
): AsyncGenerator<string> {
  const path = checkpoint.sampler_path;
  const names = [...checkpointsByModel(run, saved)].filter(([, each]) => each === checkpoint).map(([name]) => name);
  const isBest = names.length > 1;
  if (run.status !== "succeeded") {
    if (checkpoint === saved.at(-1)) yield `run ${run.id} has not succeeded, and resumes from it`;
    else if (isBest) yield `run ${run.id} has not succeeded, and has it as its best`;
  }

  for await (const other of holdings.runsMentioning([run.id, path])) {
    if (other.run.id === run.id) continue;
    if (other.run.spec.extends === run.id && (isBest || checkpoint.name === FINAL_CHECKPOINT)) {
      yield `run ${other.run.id} extends ${run.id}`;
      continue;
    }
    // A run that extends another shares files with it, and each has its own names for them.
    const pins = Object.entries(other.models).filter(
      ([name, model]) =>
        !isChatOnly(model) && model.samplerPath === path && (runOfCheckpoint(name) ?? run.id) === run.id,
    );
    if (pins.length === 0) continue;
    yield `run ${other.run.id} ${useBy(other.run, Object.fromEntries(pins), { id: run.id, adapters: new Set([path]) })}`;
  }

  for (const [name, { provider, model, model_path }] of Object.entries(config.models)) {
    const namesIt = names.includes(model) || model_path === path || model.endsWith(`::${path}`);
    if (namesIt && !onlyChats(config, provider)) yield `models.${name} in the config names it`;
  }
}
