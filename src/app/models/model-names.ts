import { inject, injectable } from "inversify";
import { TunesmithError } from "../../domain/errors.ts";
import { BUILTIN_TINY, withoutVariant } from "../../domain/models/base-model.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import { type ChatOnlyModel, isChatOnly, type PinnedModel } from "../../domain/models/pinned-model.ts";
import { type RendererName, rendererNameSchema } from "../../domain/models/renderers/renderers.ts";
import { listAll } from "../../domain/page.ts";
import { type Checkpoint, checkpointsByModel, runOfCheckpoint } from "../../domain/runs/checkpoint.ts";
import { isTrainingRun } from "../../domain/runs/kind-names.ts";
import type { TrainingRun } from "../../domain/runs/run.ts";
import { didYouMean } from "../../domain/text/nearest.ts";
import type { ScoredTrial, Trial } from "../../domain/tuning/trial.ts";
import { runOfTunedModel, trialsByModel } from "../../domain/tuning/trial.ts";
import { specError } from "../../domain/validation.ts";
import type { Backend } from "../../ports/backend.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { type Config, LOCAL_PROVIDER, type ModelEntry, onlyChats } from "../config/config.ts";
import { type ServedCheckpoints, TOKENS } from "../tokens.ts";

/** Matches a Hub id, `owner/name`. Absolute and dotted paths do not match, so a request cannot name a folder. */
const HUB_ID = /^\w[\w.-]*\/\w[\w.-]*$/;
/** Matches `provider:model`. The model's name may contain colons, as Ollama's names do. */
const REFERENCE = /^([^:/]+):(?![:/])(.+)$/s;
/** A provider's model name goes into a URL or a command line, so this pattern rejects paths and flags. */
const PROVIDERS_MODEL = /^(?!-|.*\.\.)[\w.:/@+~-]+$/;

export interface ModelOverrides {
  readonly provider?: string;
  readonly revision?: string;
  readonly renderer?: RendererName;
  readonly promptDate?: string;
}

export interface CheckpointLineage {
  readonly run: TrainingRun;
  readonly checkpoint: Checkpoint;
  readonly base: PinnedModel;
}

/** A model whose name has been looked up. Its revision and renderer are pinned later, when its files are read. */
export type UnpinnedModel = Omit<PinnedModel, "renderer"> & { readonly renderer?: RendererName };

/** What a name refers to. Only a tune run's model has the settings of a pinned one. */
export type NamedModel = (UnpinnedModel | ChatOnlyModel) & Pick<PinnedChatModel, "defaults" | "tuned">;

/** Looks up a model name as a config entry, `provider:model`, a run's model or a Hub id, in that order. */
@injectable()
export class ModelNames {
  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(TOKENS.backends) private readonly backends: ReadonlyMap<string, Backend>,
    @inject(TOKENS.servedCheckpoints) private readonly savedHere: ServedCheckpoints,
  ) {}

  async choose(name: string, choices: ModelOverrides): Promise<NamedModel> {
    const named = await this.lookUp(name, choices.provider);
    if (choices.provider && choices.provider !== named.provider && (isChatOnly(named) || named.samplerPath)) {
      const what = isChatOnly(named) ? name : `the checkpoint ${name}`;
      throw specError("backend", `${what} is on "${named.provider}". Leave this key out.`);
    }
    if (isChatOnly(named)) {
      const unsupported = (["revision", "renderer"] as const).find((key) => choices[key] !== undefined);
      if (unsupported)
        throw specError(unsupported, `"${named.provider}" chooses this for ${name}. Leave this key out.`);
      return named;
    }
    const provider = choices.provider ?? named.provider;
    const { source } = named.base;
    if (this.config.providers[provider]?.type === "local" && withoutVariant(source) !== source) {
      const advice = `Name a provider of type tinker, or use ${withoutVariant(source)}.`;
      throw new TunesmithError("unknown_model", `${source} is a variant, which only a Tinker server has. ${advice}`);
    }
    // An adapter fits only the weights that it was trained on.
    const revision = named.samplerPath ? named.base.revision : (choices.revision ?? named.base.revision);
    return {
      ...named,
      provider,
      base: { source, revision },
      renderer: choices.renderer ?? named.renderer,
      promptDate: choices.promptDate ?? named.promptDate,
    };
  }

  /** The run and checkpoint that a name refers to, directly or through a config entry. Undefined for other models. */
  async lineage(alias: string): Promise<CheckpointLineage | undefined> {
    const entry = this.entry(alias);
    const tuned = (await this.tunedModel(alias))?.model.tuned;
    const name = tuned ? (tuned.checkpoint ?? "") : (entry?.model ?? alias);
    const runId = entry && onlyChats(this.config, entry.provider) ? undefined : runOfCheckpoint(name);
    if (!runId) return undefined;
    const run = await this.runs.find(runId);
    if (!run) throw new TunesmithError("unknown_model", `There is no model "${name}", as there is no run ${runId}.`);
    const saved = await listAll((page) => this.runs.checkpoints(runId, page));
    const checkpoint = checkpointsByModel(run, saved).get(name);
    const base = isTrainingRun(run) && (await this.runs.models(runId))[run.spec.base_model];
    if (isTrainingRun(run) && checkpoint && base && !isChatOnly(base)) return { run, checkpoint, base };
    const newest = saved.at(-1);
    const has = newest ? `its newest checkpoint is ${newest.model}` : "it has no checkpoint";
    throw new TunesmithError(
      "unknown_model",
      `There is no model "${name}". Run ${runId} is ${run.status}, and ${has}.`,
    );
  }

  /** The trial that a name such as t001-best refers to, directly or through a config entry. */
  private async tunedModel(alias: string): Promise<ScoredTrial | undefined> {
    const entry = this.entry(alias);
    const name = entry?.model ?? alias;
    const runId = entry && onlyChats(this.config, entry.provider) ? undefined : runOfTunedModel(name);
    if (!runId) return undefined;
    const run = await this.runs.find(runId);
    if (!run) throw new TunesmithError("unknown_model", `There is no model "${name}", as there is no run ${runId}.`);
    const models = await this.modelsOfTune(runId);
    const trial = models.get(name);
    if (trial) return trial;
    const has = models.size > 0 ? `its models are ${[...models.keys()].join(", ")}` : "it has no model";
    throw new TunesmithError(
      "unknown_model",
      `There is no model "${name}". Run ${runId} is ${run.status}, and ${has}.`,
    );
  }

  /** The models that a tune run has made so far, by name. */
  async modelsOfTune(run: string): Promise<Map<string, ScoredTrial>> {
    return trialsByModel(run, (await listAll((page) => this.runs.samples(run, page))) as Trial[]);
  }

  entry(name: string): ModelEntry | undefined {
    return Object.hasOwn(this.config.models, name) ? this.config.models[name] : undefined;
  }

  private async lookUp(name: string, wanted: string | undefined): Promise<NamedModel> {
    const trial = await this.tunedModel(name);
    if (trial) {
      const { server: _, pinnedOn: __, ...model } = trial.model;
      return model;
    }
    const entry = this.entry(name);
    const lineage = await this.lineage(name);
    if (lineage) {
      const { provider, base, renderer, chatSettings } = lineage.base;
      const { system_prompt } = lineage.run.spec;
      return {
        provider,
        base,
        renderer: entry?.renderer ?? renderer,
        chatSettings,
        samplerPath: lineage.checkpoint.sampler_path,
        systemPrompt: typeof system_prompt === "string" ? system_prompt : undefined,
      };
    }
    if (entry) return this.fromEntry(entry);
    const [, provider = "", model = ""] = REFERENCE.exec(name) ?? [];
    if (Object.hasOwn(this.config.providers, provider)) return this.onProvider(provider, model);
    const remote = parseRemoteCheckpoint(name);
    if (remote) return this.atPath(remote, wanted);
    if (wanted && onlyChats(this.config, wanted)) return this.onProvider(wanted, name);
    if (HUB_ID.test(withoutVariant(name))) return { provider: LOCAL_PROVIDER, base: { source: name } };
    throw await this.unknown(name, wanted);
  }

  private async fromEntry(entry: ModelEntry): Promise<UnpinnedModel | ChatOnlyModel> {
    const { provider, model, revision, renderer, model_path: samplerPath } = entry;
    if (onlyChats(this.config, provider)) return { provider, model };
    if (samplerPath && provider === LOCAL_PROVIDER) {
      return this.atPath({ baseModel: model, renderer, samplerPath }, provider);
    }
    const remote = parseRemoteCheckpoint(model);
    if (!remote) return { provider, base: { source: model, revision }, renderer, samplerPath };
    return this.atPath({ ...remote, renderer: renderer ?? remote.renderer }, provider);
  }

  private async onProvider(provider: string, model: string): Promise<UnpinnedModel | ChatOnlyModel> {
    if (onlyChats(this.config, provider)) {
      if (PROVIDERS_MODEL.test(model)) return { provider, model };
      throw new TunesmithError("unknown_model", `"${model}" cannot be the name of a model on "${provider}".`);
    }
    const remote = parseRemoteCheckpoint(model);
    if (remote) return this.atPath(remote, provider);
    if (HUB_ID.test(withoutVariant(model))) return { provider, base: { source: model } };
    throw await this.unknown(model, provider);
  }

  /** Resolves a tinker:// path, first among the checkpoints saved on this server, and then on a Tinker provider. */
  private async atPath(remote: RemoteCheckpoint, wanted: string | undefined): Promise<UnpinnedModel> {
    const mayBeHere = wanted === undefined || wanted === LOCAL_PROVIDER;
    const here = mayBeHere && (await this.savedHere.find(remote.samplerPath, remote.baseModel));
    if (!here) return this.onTinker(remote, wanted);
    const { pinned } = here.run;
    return { ...pinned, renderer: remote.renderer ?? pinned.renderer, samplerPath: here.checkpoint.samplerPath };
  }

  /** Chooses the Tinker provider for a path, which names no server. A sole Tinker provider is the default. */
  private onTinker({ baseModel, renderer, samplerPath }: RemoteCheckpoint, wanted: string | undefined): UnpinnedModel {
    const entry = this.entry(baseModel);
    if (!entry && !HUB_ID.test(withoutVariant(baseModel))) {
      throw new TunesmithError("unknown_model", `"${baseModel}" is neither a Hub id nor a name under \`models\`.`);
    }
    const servers = Object.keys(this.config.providers).filter((name) => this.config.providers[name]?.type === "tinker");
    const named = [wanted, entry?.provider].find((name) => name && name !== LOCAL_PROVIDER);
    const provider = named ?? (servers.length === 1 ? servers[0] : undefined);
    if (!provider || !servers.includes(provider)) {
      const advice = servers.length > 0 ? `Choose one of: ${servers.join(", ")}.` : "Add one to the config.";
      throw specError(
        "backend",
        `${samplerPath} is not on this server, so it needs a provider of type tinker. ${advice}`,
      );
    }
    const base = { source: entry?.model ?? baseModel, revision: entry?.revision };
    return { provider, base, renderer: renderer ?? entry?.renderer, samplerPath };
  }

  private async unknown(name: string, wanted: string | undefined): Promise<TunesmithError> {
    const offered = (wanted && (await this.backends.get(wanted)?.catalogue?.())) || [];
    const suggestion = didYouMean(name, [...Object.keys(this.config.models), BUILTIN_TINY, ...offered]);
    return new TunesmithError(
      "unknown_model",
      `There is no model "${name}".${suggestion} Use a Hub id (owner/name), a checkpoint such as e001-final, ` +
        `${BUILTIN_TINY}, provider:model (the providers are ${Object.keys(this.config.providers).join(", ")}), ` +
        "or a name under `models` in the config, which is also where a folder goes." +
        (offered.length > 0 ? ` The back end "${wanted}" serves: ${offered.join(", ")}.` : ""),
    );
  }
}

interface RemoteCheckpoint {
  readonly baseModel: string;
  readonly renderer: RendererName | undefined;
  readonly samplerPath: string;
}

/** Parses `base_model::renderer::tinker://path`, in which the renderer is optional. Undefined for any other name. */
function parseRemoteCheckpoint(name: string): RemoteCheckpoint | undefined {
  if (!name.includes("tinker://")) return undefined;
  const [, baseModel, written, samplerPath] = /^(.+?)::(?:(\w*)::)?(tinker:\/\/[^/\s]+\/\S+)$/.exec(name) ?? [];
  if (!baseModel || !samplerPath)
    throw invalidCheckpointName(name, "Write base_model::renderer::tinker://MODEL/sampler_weights/NAME.");
  if (samplerPath.includes("/weights/")) {
    throw invalidCheckpointName(name, "That path holds training state. Use the one with /sampler_weights/ in it.");
  }
  const renderer = rendererNameSchema.safeParse(written).data;
  if (written && !renderer) {
    const known = rendererNameSchema.options;
    throw invalidCheckpointName(
      name,
      `There is no renderer "${written}".${didYouMean(written, known) || ` Use: ${known.join(", ")}.`}`,
    );
  }
  return { baseModel, renderer, samplerPath };
}

function invalidCheckpointName(name: string, advice: string): TunesmithError {
  return new TunesmithError("unknown_model", `"${name}" does not name a remote checkpoint. ${advice}`);
}
