import type { Datum } from "../../../domain/training/datum.ts";
import { CROSS_ENTROPY, type Loss, totalLoss } from "../../../domain/training/loss.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import type {
  AdamParams,
  ForwardPassOptions,
  ForwardPassResult,
  SavedWeights,
  Trainer,
} from "../../../ports/trainer.ts";
import { datumBytes } from "../wire/datums.ts";
import { REPLIES } from "../wire/messages.ts";
import { decodePassResult, encodePassRequest, WEIGHTED_ONLY_HEADER } from "../wire/passes.ts";
import type { WeightsKind } from "../wire/paths.ts";
import { adamParamsOf, GRAD_NORM_METRIC } from "../wire/settings.ts";
import { exportUrls, untilListed } from "./checkpoints.ts";
import type { TinkerConnection, TinkerServerConfig } from "./connection.ts";
import { resultOf } from "./futures.ts";
import type { TinkerResponse } from "./response.ts";
import { asCrash, type TinkerClientSession } from "./session.ts";
import { TinkerSampler } from "./tinker-sampler.ts";

const SKYRL_GRAD_NORM_METRIC = "skyrl.ai/grad_norm";

/** An export is needed only until it is downloaded, and an hour is the least that the protocol allows. */
const EXPORT = { path: "download", ttl_seconds: 3600 };

type SequenceFields = { model_id: string; seq_id: number };

/**
 * Trains a model on a Tinker server. Each request is sent as soon as the previous one is acknowledged, so the server
 * always has the next one queued. Requests are sent in order as well as numbered, because SkyRL runs them in order of
 * arrival.
 */
export class TinkerTrainer implements Trainer {
  private readonly connection: TinkerConnection;
  /** Aborted at the first failure, since later requests would use wrong weights or wait on a missing `seq_id`. */
  private readonly broken = new AbortController();
  private readonly signal = this.broken.signal;
  private readonly saves = new Map<string, number>();
  private acknowledged: Promise<unknown> = Promise.resolve();
  private settled: Promise<unknown> = Promise.resolve();
  private closed: Promise<void> | undefined;
  private lastSeqId = 0;

  constructor(
    private readonly session: TinkerClientSession,
    private readonly modelId: string,
  ) {
    this.connection = session.connection;
  }

  /** Loads saved weights. The protocol allows this only as a model's first request. */
  load(path: string, optimizer: boolean): Promise<unknown> {
    const { connection, signal } = this;
    return this.track(
      this.request((sequence) => connection.post("load_weights", { ...sequence, path, optimizer }, { signal })),
    );
  }

  forward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    return this.track(this.pass(data, options, true), options.signal);
  }

  forwardBackward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    return this.track(this.pass(data, options, false), options.signal);
  }

  async optimStep(adam: AdamParams): Promise<{ gradNorm: number | undefined }> {
    const { connection, signal } = this;
    const adam_params = adamParamsOf(adam);
    const update = this.request((sequence) => connection.post("optim_step", { ...sequence, adam_params }, { signal }));
    const { metrics } = (await this.track(update)).as(REPLIES.optimStep);
    const norm = [GRAD_NORM_METRIC, SKYRL_GRAD_NORM_METRIC].map((key) => metrics?.[key]).find((n) => n !== undefined);
    // JSON writes a number that is not finite as null.
    return { gradNorm: norm === null ? Number.NaN : norm };
  }

  async save(name: string, signal?: AbortSignal): Promise<SavedWeights> {
    // The protocol cannot overwrite sampler weights, so a name that is saved again gets a new path.
    const repeats = this.saves.get(name) ?? 0;
    this.saves.set(name, repeats + 1);
    const unique = repeats === 0 ? name : `${name}_${repeats}`;
    const saving = Promise.all([this.saveAs("weights", unique), this.saveAs("sampler_weights", unique)]);
    const [statePath, samplerPath] = await this.track(saving, signal);
    return { statePath, samplerPath };
  }

  snapshot(): Promise<Sampler> {
    const { connection, signal, session } = this;
    const body = { sampling_session_seq_id: session.nextSamplerId(), kind: "snapshot" } as const;
    const saving = this.request((sequence) =>
      connection.post("save_weights_for_sampler", { ...sequence, ...body }, { signal }),
    );
    return this.track(
      saving.then((saved) => {
        const { sampling_session_id } = saved.as(REPLIES.samplingSession);
        return new TinkerSampler(session.share(), sampling_session_id);
      }),
    );
  }

  /** Exports the weights, and returns the download URL of each file. */
  async export(caller?: AbortSignal): Promise<Record<string, string>> {
    const { connection, signal } = this;
    const saving = this.request((sequence) =>
      connection.post("save_weights_external", { ...sequence, ...EXPORT }, { signal }),
    );
    await this.track(saving, caller);
    return exportUrls(connection, this.modelId, EXPORT.path, caller);
  }

  /** `unload_model` is not called, because SkyRL can sample from a checkpoint only while its model is loaded. */
  close(): Promise<void> {
    this.closed ??= this.settled.then(() => this.session.release());
    return this.closed;
  }

  private async pass(
    data: readonly Datum[],
    options: ForwardPassOptions,
    forwardOnly: boolean,
  ): Promise<ForwardPassResult> {
    const { loss = CROSS_ENTROPY, everyPosition } = options;
    const headers = everyPosition ? {} : { [WEIGHTED_ONLY_HEADER]: "1" };
    const { connection, signal, modelId } = this;
    const results = await Promise.all(
      chunksOf(data, loss, this.session.config).map(async (chunk) => {
        const receipt = await this.sendInOrder(({ seq_id: seqId }) => {
          const body = encodePassRequest({ modelId, seqId, data: chunk, loss, forwardOnly });
          return connection.call("forward_backward", { body, headers, signal });
        });
        const result = decodePassResult((await resultOf(connection, receipt, { signal, protobuf: true })).protobuf());
        if (!chunk.every(({ targets }, i) => result.logprobs[i]?.length === targets.length)) {
          throw connection.failure("server_unreachable", "did not return one logprob for each target.");
        }
        return result;
      }),
    );
    const logprobs = results.flatMap((result) => result.logprobs);
    const reported = results.flatMap((result) => result.loss ?? []);
    if (reported.length < results.length)
      return { logprobs, loss: totalLoss(loss, data, logprobs), lossInferred: true };
    return { logprobs, loss: reported.reduce((sum, part) => sum + part, 0) };
  }

  private async saveAs(kind: WeightsKind, name: string): Promise<string> {
    const { connection, signal, modelId } = this;
    const options = { signal, expect: [409] };
    const receipt = await this.sendInOrder((sequence) =>
      kind === "weights"
        ? connection.post("save_weights", { ...sequence, path: name, overwrite: false }, options)
        : connection.post("save_weights_for_sampler", { ...sequence, path: name, kind: "snapshot" }, options),
    );
    // The name is new, so a 409 means that this was a retry and that SkyRL had accepted the first attempt.
    if (receipt.status === 409) return untilListed(connection, { modelId, kind, name }, signal);
    return (await resultOf(connection, receipt, { signal })).as(REPLIES.saved).path;
  }

  private async request(send: (sequence: SequenceFields) => Promise<TinkerResponse>): Promise<TinkerResponse> {
    return resultOf(this.connection, await this.sendInOrder(send), { signal: this.signal });
  }

  /** Assigns the next sequence number immediately. The request is never sent if an earlier one was not acknowledged. */
  private sendInOrder(send: (sequence: SequenceFields) => Promise<TinkerResponse>): Promise<TinkerResponse> {
    const sequence = { model_id: this.modelId, seq_id: ++this.lastSeqId };
    const receipt = this.acknowledged.then(() => send(sequence));
    this.acknowledged = receipt;
    return receipt;
  }

  /** Makes `close` wait for the work. If the work fails or is aborted, the trainer's later requests fail too. */
  private track<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
    const giveUp = (): void => this.broken.abort(signal?.reason);
    if (signal?.aborted) giveUp();
    signal?.addEventListener("abort", giveUp);
    const result = work
      .catch((error) => {
        this.broken.abort(asCrash(error));
        throw this.signal.reason;
      })
      .finally(() => signal?.removeEventListener("abort", giveUp));
    this.settled = Promise.allSettled([this.settled, result]).then(() => {});
    return result;
  }
}

/** Splits a batch, in order, into requests within the server's size limits. An oversized datum is sent alone. */
function chunksOf(data: readonly Datum[], loss: Loss, limits: TinkerServerConfig): Datum[][] {
  const chunks: Datum[][] = [];
  let bytes = 0;
  for (const datum of data) {
    const last = chunks.at(-1);
    const size = datumBytes(datum, loss);
    if (last && last.length < limits.fwdbwd_max_chunk_len && bytes + size <= limits.fwdbwd_max_chunk_bytes_count) {
      last.push(datum);
      bytes += size;
    } else {
      chunks.push([datum]);
      bytes = size;
    }
  }
  return chunks;
}
