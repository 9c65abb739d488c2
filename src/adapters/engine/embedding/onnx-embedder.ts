import type { ChildProcess } from "node:child_process";
import pLimit from "p-limit";
import { TunesmithError } from "../../../domain/errors.ts";
import type { BaseModel } from "../../../domain/models/base-model.ts";
import { unlessAborted } from "../../../domain/unless-aborted.ts";
import type { Embedder, EmbeddingResult } from "../../../ports/embedder.ts";
import type { DownloadOptions, ModelHub } from "../../../ports/model-hub.ts";
import { endOf, forkChild } from "../../shared/child-process.ts";
import type { EmbedderReply } from "./child.ts";

interface EncoderProcess {
  readonly child: ChildProcess;
  /** Resolves with the reason when the process ends. */
  readonly ended: Promise<string>;
}

/** Runs a sentence-transformers ONNX model in a child process, because ONNX kernels block their thread. */
export class OnnxEmbedder implements Embedder {
  /** The batch size is small because a running batch cannot be interrupted, and other callers wait for it. */
  readonly batchSize = 16;
  private readonly oneAtATime = pLimit(1);
  private readonly closing = new AbortController();
  private running: EncoderProcess | undefined;

  constructor(
    private readonly model: BaseModel,
    private readonly hub: ModelHub,
    private readonly threads = 0,
  ) {}

  embed(texts: readonly string[], fetching: DownloadOptions = {}): Promise<EmbeddingResult> {
    const turn = this.oneAtATime(async () => {
      fetching.signal?.throwIfAborted();
      return this.ask(this.running ?? (await this.start(fetching)), texts);
    });
    return unlessAborted(turn, fetching.signal);
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.running?.child.kill("SIGKILL");
    await this.running?.ended;
  }

  private async start(fetching: DownloadOptions): Promise<EncoderProcess> {
    const { path } = await this.hub.fetch(this.model, "graph", fetching);
    this.closing.signal.throwIfAborted();
    const child = forkChild(import.meta.url, [path, String(this.threads)]);
    const ended = endOf(child).finally(() => {
      this.running = undefined;
    });
    this.running = { child, ended };
    return this.running;
  }

  private async ask({ child, ended }: EncoderProcess, texts: readonly string[]): Promise<EmbeddingResult> {
    // `Promise.race` with `ended` is avoided, as it would keep every reply in memory until the process ends.
    const reply = await new Promise<EmbedderReply | undefined>((resolve) => {
      const settle = (message?: EmbedderReply): void => {
        child.off("message", settle).off("disconnect", settle);
        resolve(message);
      };
      child.on("message", settle).on("disconnect", settle);
      child.send(texts, (error) => error && settle());
    });
    const { source } = this.model;
    if (!reply) throw new TunesmithError("backend_crashed", `The process that runs ${source} ended (${await ended}).`);
    if ("failure" in reply) throw new TunesmithError("unsupported_model", `${source} cannot embed: ${reply.failure}.`);
    return reply;
  }
}
