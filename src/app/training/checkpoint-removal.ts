import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { isChatOnly } from "../../domain/models/pinned-model.ts";
import { collect, listAll } from "../../domain/page.ts";
import {
  bestCheckpoint,
  type Checkpoint,
  checkpointModel,
  checkpointsByModel,
  FINAL_CHECKPOINT,
  resumableCheckpoints,
  runOfCheckpoint,
} from "../../domain/runs/checkpoint.ts";
import { partOfRunError } from "../../domain/runs/child-runs.ts";
import { isTrainingRun } from "../../domain/runs/kind-names.ts";
import type { Run } from "../../domain/runs/run.ts";
import { useBy } from "../../domain/runs/uses.ts";
import type { TrainingSpec } from "../../domain/training/training-spec.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { Backend } from "../../ports/backend.ts";
import type { DeletionStore, LockedStores } from "../../ports/deletion-store.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { Tracker } from "../../ports/tracker.ts";
import { type Config, onlyChats } from "../config/config.ts";
import { refuseIfUsed } from "../operations/deletions.ts";
import { exportRunFiles } from "../runs/run-files.ts";
import { TOKENS } from "../tokens.ts";

/** Deletes single checkpoints, on request or when no longer needed. The record is removed before the files. */
@injectable()
export class CheckpointRemoval {
  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.deletionStore) private readonly deletionStore: DeletionStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.jsonlTracker) private readonly tracker: Tracker | undefined,
    @inject(TOKENS.backends) private readonly backends: ReadonlyMap<string, Backend>,
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Deletes one checkpoint. `name` is the part of its model name after the run's id: 000020, best or final. */
  async delete(id: string, name: string): Promise<void> {
    const model = checkpointModel(id, name);
    await this.deletionStore.exclusively(async (stores) => {
      const run = await stores.runs.find(id);
      if (!run) throw new TunesmithError("not_found", `There is no run "${id}". GET /v1/runs lists them.`);
      const saved = await checkpointsOf(id, stores.runs);
      const checkpoint = checkpointsByModel(run, saved).get(model);
      if (!checkpoint) {
        throw new TunesmithError(
          "not_found",
          `There is no checkpoint "${model}". GET /v1/runs/${id}/checkpoints lists them.`,
        );
      }
      if (run.parent !== null) throw partOfRunError(`Checkpoint ${model}`, run.parent, "delete");
      const users = usersOfCheckpoint(checkpoint, { run, saved }, stores, this.config);
      await refuseIfUsed(`Checkpoint ${model}`, users, "Remove those first.");
      await stores.runs.removeCheckpoint(id, checkpoint.step);
    });
    // Also free the files of other runs' deleted checkpoints, in case a crash or an outage left some behind.
    for (const run of new Set((await this.store.removedCheckpoints()).map((each) => each.run))) {
      await this.logIfFails(run, () => this.freeRemoved(run));
    }
  }

  /**
   * Returns a function that frees the checkpoints and optimizer states that a run's newest checkpoint has made
   * unnecessary. The function reads its state from the database and never rejects, so its next call frees whatever a
   * crash or a failure left behind.
   */
  prunerOf(run: Run, spec: TrainingSpec, signal: AbortSignal): () => Promise<void> {
    const withoutOptimizer = new Set<string>();
    return () =>
      this.logIfFails(run.id, async () => {
        await this.removeSuperseded(run, spec);
        await this.freeRemoved(run.id, signal);
        const saved = await checkpointsOf(run.id, this.store);
        const backend = await this.backendOf(run.id, spec);
        const inherited = await this.inheritedPaths(spec);
        const resumable = resumableCheckpoints(run.spec, saved);
        for (const checkpoint of saved) {
          const { state_path: path, sampler_path } = checkpoint;
          if (resumable.includes(checkpoint) || inherited.has(sampler_path) || withoutOptimizer.has(path)) continue;
          await backend.dropOptimizerState?.(path);
          withoutOptimizer.add(path);
        }
        if (saved.at(-1)?.name === FINAL_CHECKPOINT) await this.removeUnrecorded(run.id, saved);
      });
  }

  private async removeSuperseded(run: Run, { method, save_every }: TrainingSpec): Promise<void> {
    const superseded = (saved: Checkpoint[]): Checkpoint[] => {
      const best = bestCheckpoint(saved);
      // A whole model is too large to keep each time that it was the best so far.
      const isFormerBest = (each: Checkpoint): boolean =>
        method === "full" && each !== best && !(save_every && each.step > 0 && each.step % save_every === 0);
      return saved.slice(0, -1).filter((each) => each.recovery || isFormerBest(each));
    };
    // Most saves supersede no checkpoint, so check before taking the lock, which blocks every submission.
    if (superseded(await checkpointsOf(run.id, this.store)).length === 0) return;
    await this.deletionStore.exclusively(async (stores) => {
      const saved = await checkpointsOf(run.id, stores.runs);
      for (const checkpoint of superseded(saved)) {
        const { done: isUnused } = await usersOfCheckpoint(checkpoint, { run, saved }, stores, this.config).next();
        if (isUnused) await stores.runs.removeCheckpoint(run.id, checkpoint.step);
      }
    });
  }

  private async freeRemoved(id: string, signal?: AbortSignal): Promise<void> {
    const { store, artifacts, tracker } = this;
    const removed = (await store.removedCheckpoints()).filter(({ run }) => run === id);
    const run = removed.length > 0 && (await store.find(id));
    if (!run || !isTrainingRun(run)) return;
    await exportRunFiles(id, { store, artifacts, tracker });
    const backend = await this.backendOf(id, run.spec);
    const inherited = await this.inheritedPaths(run.spec);
    for (const { checkpoint } of removed) {
      const { state_path: statePath, sampler_path: samplerPath } = checkpoint;
      if (!inherited.has(samplerPath)) await backend.removeCheckpoint({ statePath, samplerPath }, signal);
      await store.forgetCheckpoint(id, checkpoint.step);
    }
  }

  /**
   * Removes checkpoint files that have no database record, which a crash during a save leaves behind. It is only safe
   * after the final checkpoint, when no save is under way.
   */
  private async removeUnrecorded(id: string, saved: readonly Checkpoint[]): Promise<void> {
    const root = `runs/${id}/checkpoints`;
    const files = await collect(this.artifacts.list(root));
    const folders = new Set(files.map(({ key }) => `${root}/${key.slice(root.length + 1).split("/")[0]}`));
    for (const { sampler_path } of saved) folders.delete(sampler_path);
    for (const folder of folders) await this.artifacts.removeFolder(folder);
  }

  /** Returns the paths of the checkpoints that a run shares with the run it extends. It must not delete those files. */
  private async inheritedPaths(spec: TrainingSpec): Promise<Set<string>> {
    const inherited = spec.extends ? await checkpointsOf(spec.extends, this.store) : [];
    return new Set(inherited.map(({ sampler_path }) => sampler_path));
  }

  private async backendOf(id: string, spec: TrainingSpec): Promise<Backend> {
    const model = (await this.store.models(id))[spec.base_model];
    const backend = model && !isChatOnly(model) && this.backends.get(model.provider);
    if (backend) return backend;
    throw new TunesmithError("invalid_config", `The config no longer has the back end "${model?.provider}".`);
  }

  private async logIfFails(run: string, work: () => Promise<void>): Promise<void> {
    await work().catch((error) => {
      const message = "Some checkpoint files were not freed, which the next save or deletion of one tries again";
      this.logger.warn({ run }, `${message}: ${messageOf(error)}`);
    });
  }
}

function checkpointsOf(id: string, store: Pick<RunStore, "checkpoints">): Promise<Checkpoint[]> {
  return listAll((page) => store.checkpoints(id, page));
}

/** Yields everything that still needs a checkpoint, each as a clause such as "run v001 evaluates it". */
async function* usersOfCheckpoint(
  checkpoint: Checkpoint,
  { run, saved }: { run: Run; saved: readonly Checkpoint[] },
  stores: LockedStores,
  config: Config,
): AsyncGenerator<string> {
  const path = checkpoint.sampler_path;
  const names = [...checkpointsByModel(run, saved)].filter(([, each]) => each === checkpoint).map(([name]) => name);
  const isBest = names.length > 1;
  if (run.status !== "succeeded") {
    if (checkpoint === saved.at(-1)) yield `run ${run.id} has not succeeded, and resumes from it`;
    else if (isBest) yield `run ${run.id} has not succeeded, and has it as its best`;
  }

  for await (const other of stores.runsMentioning([run.id, path])) {
    if (other.run.id === run.id) continue;
    if (other.run.spec.extends === run.id && (isBest || checkpoint.name === FINAL_CHECKPOINT)) {
      yield `run ${other.run.id} extends ${run.id}`;
      continue;
    }
    // A run shares checkpoint files with the run that it extends, and each run has its own names for them.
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
