import { hasCode } from "../../../domain/errors.ts";
import type { BaseModel } from "../../../domain/models/base-model.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import type { Backend, TrainerRequest } from "../../../ports/backend.ts";
import type { DownloadOptions } from "../../../ports/model-hub.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import type { SavedWeights, Trainer } from "../../../ports/trainer.ts";
import { REPLIES, type TinkerRequestBody } from "../wire/messages.ts";
import { formatTinkerPath, modelIdOf, parseTinkerPath } from "../wire/paths.ts";
import { LORA_ALPHA, loraConfigOf } from "../wire/settings.ts";
import { adapterAmong, adapterInArchive } from "./adapter-files.ts";
import { deleteCheckpoint, downloadArchive, listCheckpoints } from "./checkpoints.ts";
import { TinkerConnection, type TinkerSettings } from "./connection.ts";
import { resultOf } from "./futures.ts";
import { INTERACTIVE_ATTEMPTS } from "./retries.ts";
import { TinkerClientSession } from "./session.ts";
import { TinkerSampler } from "./tinker-sampler.ts";
import { TinkerTrainer } from "./tinker-trainer.ts";

type NewModelFields = Pick<TinkerRequestBody<"create_model">, "session_id" | "model_seq_id" | "user_metadata">;

const CHECKPOINTS_SHOWN = 5;

/** A back end on a Tinker server: the hosted service, SkyRL or another tunesmith. It connects on first use. */
export class TinkerBackend implements Backend {
  readonly loraAlpha = LORA_ALPHA;
  private readonly connection: TinkerConnection;
  private readonly described = new Map<string, { contextLength: number | undefined }>();
  private sessions: TinkerClientSession[] = [];

  constructor(settings: TinkerSettings) {
    this.connection = new TinkerConnection(settings);
  }

  async catalogue(): Promise<string[]> {
    return [...(await this.supportedModels()).keys()];
  }

  async describe({ source }: BaseModel): Promise<{ contextLength: number | undefined }> {
    const known = this.described.get(source);
    if (known) return known;
    const models = await this.supportedModels(source);
    if (!models.has(source)) {
      const names = [...models.keys()];
      const what = `does not serve ${source}.${didYouMean(source, names)} It serves: ${names.join(", ")}.`;
      throw this.connection.failure("unsupported_model", what);
    }
    const description = { contextLength: models.get(source) };
    this.described.set(source, description);
    return description;
  }

  openTrainer({ owner, model, start }: TrainerRequest, { signal }: DownloadOptions = {}): Promise<Trainer> {
    return this.inNewSession(signal, async (session) => {
      const user_metadata = { tunesmith_run: owner };
      const base = { session_id: session.id, model_seq_id: 0, user_metadata };
      if ("statePath" in start) return this.resume(session, base, start, signal);
      if ("full" in start) throw this.connection.failure("invalid_request", "can only train LoRA adapters.");
      if (start.lora.alpha !== LORA_ALPHA) {
        throw this.connection.failure("invalid_request", `can only train with a LoRA alpha of ${LORA_ALPHA}.`);
      }
      return this.create(session, { ...base, base_model: model.source, lora_config: loraConfigOf(start.lora) }, signal);
    });
  }

  async openSampler(
    request: { model: BaseModel; samplerPath?: string },
    { signal }: DownloadOptions = {},
  ): Promise<Sampler> {
    const { model, samplerPath } = request;
    const copy = samplerPath && (await this.sampleCopy(model, samplerPath, signal));
    if (copy) return copy;
    return this.inNewSession(signal, async (session) => {
      // SkyRL refuses a request that has both `model_path` and `base_model`.
      const weights = samplerPath ? { model_path: samplerPath } : { base_model: model.source };
      const body = { session_id: session.id, sampling_session_seq_id: session.nextSamplerId(), ...weights };
      const opened = await this.connection.post("create_sampling_session", body, { signal }).catch(async (error) => {
        throw samplerPath && hasCode(error, "not_found") ? await this.noSuchCheckpoint(samplerPath, signal) : error;
      });
      return new TinkerSampler(session, opened.as(REPLIES.samplingSession).sampling_session_id);
    });
  }

  async adapterFiles(samplerPath: string, signal?: AbortSignal): Promise<Record<string, Uint8Array>> {
    const { connection } = this;
    await connection.handshake();
    const archive = await downloadArchive(connection, samplerPath, signal);
    if (archive) return adapterInArchive(archive);
    // Without archives, the checkpoint is loaded into a model which then exports it. This is the newer and costlier
    // method.
    const urls = await this.inNewSession(signal, async (session) => {
      const model = { session_id: session.id, model_seq_id: 0 };
      const trainer = await this.resume(session, model, { statePath: samplerPath, optimizer: false }, signal);
      const exported = await trainer.export(signal);
      await trainer.close();
      return exported;
    });
    return adapterAmong(urls, (url) => connection.download(url, signal));
  }

  async removeCheckpoint({ statePath, samplerPath }: SavedWeights, signal?: AbortSignal): Promise<void> {
    await this.connection.handshake();
    for (const path of [statePath, samplerPath]) await deleteCheckpoint(this.connection, path, signal);
  }

  async close(): Promise<void> {
    await Promise.all(this.sessions.filter(({ isOpen }) => isOpen).map((session) => session.end()));
    await this.connection.close();
  }

  /**
   * The context length of each model that the server supports. A tunesmith server can run more models than it lists,
   * and adds `wanted` to the list if it can run that model.
   */
  private async supportedModels(wanted?: string): Promise<Map<string, number | undefined>> {
    await this.connection.handshake();
    const query = wanted ? `?model_name=${encodeURIComponent(wanted)}` : "";
    const answer = await this.connection.call(`get_server_capabilities${query}`, { attempts: INTERACTIVE_ATTEMPTS });
    const models = new Map<string, number | undefined>();
    for (const { model_name, max_context_length } of answer.as(REPLIES.capabilities).supported_models) {
      if (model_name) models.set(model_name, max_context_length ?? undefined);
    }
    return models;
  }

  /**
   * Opens a sampler on a copy of a SkyRL checkpoint, which is recognised by a path without a kind. SkyRL samples a
   * checkpoint by loading it over the model that saved it, which would undo a run in progress and fails once that model
   * has expired. So the training state of the same name is loaded into a new model.
   */
  private async sampleCopy(model: BaseModel, path: string, signal?: AbortSignal): Promise<Sampler | undefined> {
    const checkpoint = parseTinkerPath(path);
    if (formatTinkerPath(checkpoint) === path) return undefined;
    const statePath = formatTinkerPath({ ...checkpoint, kind: "weights" });
    let copy: Trainer | undefined;
    try {
      copy = await this.openTrainer({ owner: "sampler", model, start: { statePath, optimizer: false } }, { signal });
      return await copy.snapshot();
    } catch (error) {
      // Another client may have saved only the sampler weights.
      if (hasCode(error, "not_found")) return undefined;
      throw error;
    } finally {
      await copy?.close();
    }
  }

  private async inNewSession<T>(
    signal: AbortSignal | undefined,
    open: (session: TinkerClientSession) => Promise<T>,
  ): Promise<T> {
    const session = await TinkerClientSession.open(this.connection, signal);
    this.sessions = [...this.sessions.filter(({ isOpen }) => isOpen), session];
    try {
      return await open(session);
    } catch (error) {
      await session.end();
      throw error;
    }
  }

  private async create(
    session: TinkerClientSession,
    body: TinkerRequestBody<"create_model">,
    signal?: AbortSignal,
  ): Promise<TinkerTrainer> {
    const optimizer_config = { type: "adamw" } as const;
    const receipt = await this.connection.post("create_model", { ...body, optimizer_config }, { signal });
    const created = await resultOf(this.connection, receipt, { signal });
    return new TinkerTrainer(session, created.as(REPLIES.model).model_id);
  }

  private async resume(
    session: TinkerClientSession,
    base: NewModelFields,
    { statePath: path, optimizer }: { statePath: string; optimizer: boolean },
    signal?: AbortSignal,
  ): Promise<TinkerTrainer> {
    const { connection } = this;
    const receipt = await connection.post("load_weights", { ...base, path, optimizer }, { signal, expect: [422] });
    if (receipt.status !== 422) {
      await resultOf(connection, receipt, { signal });
      return new TinkerTrainer(session, modelIdOf(session.id, base.model_seq_id));
    }
    // SkyRL supports only the older method: create a model with the same LoRA settings, then load the weights into it.
    const saved = (await connection.post("weights_info", { tinker_path: path }, { signal })).as(REPLIES.weightsInfo);
    if (!saved.lora_rank) throw connection.failure("unsupported_model", `says that ${path} is not a LoRA adapter.`);
    const lora_config = {
      rank: saved.lora_rank,
      train_attn: saved.train_attn ?? undefined,
      train_mlp: saved.train_mlp ?? undefined,
      train_unembed: saved.train_unembed ?? undefined,
    };
    const trainer = await this.create(session, { ...base, base_model: saved.base_model, lora_config }, signal);
    await trainer.load(path, optimizer);
    return trainer;
  }

  private async noSuchCheckpoint(path: string, signal?: AbortSignal): Promise<Error> {
    const listed = await listCheckpoints(this.connection, parseTinkerPath(path).modelId, signal).catch(() => []);
    const others = listed.filter((other) => other.includes("/sampler_weights/")).slice(0, CHECKPOINTS_SHOWN);
    const advice =
      others.length > 0 ? `That model's checkpoints include: ${others.join(", ")}.` : "It may have expired.";
    return this.connection.failure("unknown_model", `has no ${path}. ${advice}`);
  }
}
