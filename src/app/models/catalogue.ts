import { inject, injectable } from "inversify";
import { BUILTIN_TINY } from "../../domain/models/base-model.ts";
import type { ModelDetails, ModelInfo } from "../../domain/models/model-info.ts";
import { describeCheckpointPath } from "../../domain/models/peft-adapter.ts";
import { isChatOnly } from "../../domain/models/pinned-model.ts";
import { describeSteering } from "../../domain/models/steering.ts";
import { listAll, paged } from "../../domain/page.ts";
import { checkpointsByModel } from "../../domain/runs/checkpoint.ts";
import { isTrainingRun } from "../../domain/runs/kind-names.ts";
import type { Run } from "../../domain/runs/run.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { type Config, LOCAL_PROVIDER } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { ModelNames } from "./model-names.ts";
import { Models } from "./models.ts";

@injectable()
export class ModelCatalogue {
  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(Models) private readonly models: Models,
    @inject(ModelNames) private readonly names: ModelNames,
  ) {}

  /** Lists the config's models, the built-in model, and the models of runs, newest first. Calls no provider. */
  async list(): Promise<ModelInfo[]> {
    const listed = Object.entries(this.config.models).map(([name, { provider, model }]) => info(name, provider, model));
    listed.push(info(BUILTIN_TINY, LOCAL_PROVIDER, BUILTIN_TINY));
    for await (const run of paged((page) => this.runs.list({}, page))) {
      if (run.kind === "tune") {
        for (const [name, { model }] of await this.names.modelsOfTune(run.id)) {
          listed.push(info(name, model.provider, isChatOnly(model) ? model.model : model.base.source, run));
        }
      }
      if (!isTrainingRun(run)) continue;
      const { backend = LOCAL_PROVIDER, base_model } = run.spec;
      const start = (await this.runs.models(run.id))[base_model];
      // A run that starts from a checkpoint still makes an adapter for that checkpoint's base model.
      const source = start && !isChatOnly(start) && start.samplerPath ? start.base.source : base_model;
      const saved = await listAll((page) => this.runs.checkpoints(run.id, page));
      for (const model of checkpointsByModel(run, saved).keys()) {
        listed.push(info(model, backend, source, run));
      }
    }
    // A config entry takes priority over any other model of the same name.
    const seen = new Set<string>();
    return listed.filter(({ id }) => !seen.has(id) && seen.add(id));
  }

  async describe(name: string): Promise<ModelDetails> {
    const pinned = await this.models.pin(name);
    const { provider, defaults = {} } = pinned;
    if (isChatOnly(pinned)) return { ...info(name, provider, pinned.model), chat_only: true, defaults };
    return {
      ...info(name, provider, pinned.base.source, (await this.models.lineage(name))?.run),
      chat_only: false,
      revision: pinned.base.revision,
      renderer: pinned.renderer,
      context_length: (await this.models.load(pinned)).contextLength,
      checkpoint: pinned.samplerPath && describeCheckpointPath(pinned.samplerPath),
      steering: pinned.steering && describeSteering(pinned.steering),
      defaults,
    };
  }
}

function info(id: string, provider: string, source: string, run?: Run): ModelInfo {
  const created = run ? Math.floor(Date.parse(run.created_at) / 1000) : 0;
  return { id, object: "model", created, owned_by: provider, source };
}
