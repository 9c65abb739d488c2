import type { ChildProcess } from "node:child_process";
import pLimit from "p-limit";
import type { Matrix } from "../../../domain/analysis/nd-array.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { PinnedEmbedder } from "../../../domain/models/embedding-model.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { unlessAborted } from "../../../domain/unless-aborted.ts";
import type { Embedder, EmbeddingResult } from "../../../ports/embedder.ts";
import type { DownloadOptions, ModelHub } from "../../../ports/model-hub.ts";
import { endOf, forkChild } from "../../shared/child-process.ts";
import type { EmbedderOutcome, EmbedderReply, EmbedderRequest, EmbedderWork } from "./child.ts";
import { readEncoderConfig } from "./encoder-config.ts";
import { MAX_CHARACTERS_A_TOKEN } from "./encoder-tokenizer.ts";
import type { EncoderSource } from "./load-encoder.ts";

interface EncoderProcess {
  readonly child: ChildProcess;
  /** The most characters of a text that the model reads. The rest is not sent. */
  readonly maxCharacters: number;
  /** How to settle each call in progress, by id. It gets no outcome if the process has ended. */
  readonly calls: Map<number, (outcome?: EmbedderOutcome) => void>;
  /** Resolves with the reason when the process ends. */
  readonly ended: Promise<string>;
}

/** Runs an embedding model in a child process, because kernels block their thread. An idle process is stopped. */
export class LocalEmbedder implements Embedder {
  /** A large batch has many texts of each length, which share a pass. It can be interrupted between passes. */
  readonly batchSize = 512;
  private readonly oneAtATime = pLimit(1);
  private readonly closing = new AbortController();
  private running: EncoderProcess | undefined;
  private idleTimer: NodeJS.Timeout | undefined;
  private callers = 0;
  private ids = 0;

  constructor(
    private readonly pinned: Omit<PinnedEmbedder, "name" | "provider">,
    private readonly hub: ModelHub,
    private readonly settings: EngineSettings,
  ) {}

  embed(texts: readonly string[], fetching: DownloadOptions = {}): Promise<EmbeddingResult> {
    return this.call(fetching, (limit) => ({ texts: texts.map((text) => text.trimStart().slice(0, limit)) }));
  }

  embedWords(texts: readonly (readonly string[])[], fetching: DownloadOptions = {}): Promise<Matrix[]> {
    return this.call(fetching, () => ({ words: texts }));
  }

  close(): Promise<void> {
    this.closing.abort();
    return this.stop();
  }

  private async call<Result>(
    fetching: DownloadOptions,
    work: (maxCharacters: number) => EmbedderWork,
  ): Promise<Result> {
    clearTimeout(this.idleTimer);
    this.callers++;
    const starting = this.oneAtATime(() => this.running ?? this.start(fetching));
    try {
      const running = await unlessAborted(starting, fetching.signal);
      const outcome = await this.ask(running, work(running.maxCharacters), fetching.signal);
      if (outcome && "result" in outcome) return outcome.result as Result;
      if (outcome) throw this.cannotEmbed(outcome.failure);
      const message = `The process that runs ${this.pinned.model} ended (${await running.ended}).`;
      throw new TunesmithError("backend_crashed", message);
    } finally {
      if (--this.callers === 0) {
        this.idleTimer = setTimeout(() => void this.stop(), this.settings.idle_seconds * 1000).unref();
      }
    }
  }

  private async start(fetching: DownloadOptions): Promise<EncoderProcess> {
    const { model, revision, format, precision } = this.pinned;
    const part = format === "safetensors" ? "encoder" : "graph";
    const { path: folder } = await this.hub.fetch({ source: model, revision }, part, fetching);
    fetching.signal?.throwIfAborted();
    this.closing.signal.throwIfAborted();
    const maxCharacters = this.maxTokens(folder) * MAX_CHARACTERS_A_TOKEN;
    const source: EncoderSource = { folder, format, precision, settings: this.settings };
    const child = forkChild(import.meta.url, [JSON.stringify(source)]);
    const calls: EncoderProcess["calls"] = new Map();
    child.on("message", (reply: EmbedderReply) => calls.get(reply.id)?.(reply));
    const ended = endOf(child).finally(() => {
      if (this.running?.child === child) this.running = undefined;
      for (const settle of calls.values()) settle();
    });
    this.running = { child, maxCharacters, calls, ended };
    return this.running;
  }

  private async stop(): Promise<void> {
    const { running } = this;
    this.running = undefined;
    running?.child.kill("SIGKILL");
    await running?.ended;
  }

  private async ask(
    { child, calls }: EncoderProcess,
    work: EmbedderWork,
    signal: AbortSignal | undefined,
  ): Promise<EmbedderOutcome | undefined> {
    const id = this.ids++;
    const send = (request: EmbedderRequest): unknown => child.send(request, (error) => error && calls.get(id)?.());
    const outcome = new Promise<EmbedderOutcome | undefined>((settle) => calls.set(id, settle));
    try {
      send({ id, ...work });
      return await unlessAborted(outcome, signal);
    } finally {
      calls.delete(id);
      if (signal?.aborted) send({ id, abort: true });
    }
  }

  private maxTokens(folder: string): number {
    try {
      return readEncoderConfig(folder).maxTokens;
    } catch (error) {
      throw this.cannotEmbed(messageOf(error));
    }
  }

  private cannotEmbed(reason: string): TunesmithError {
    return new TunesmithError("unsupported_model", `${this.pinned.model} cannot embed: ${reason}.`);
  }
}
