import type { ChildProcess } from "node:child_process";
import pLimit from "p-limit";
import { TunesmithError } from "../../../domain/errors.ts";
import type { BaseModel } from "../../../domain/models/base-model.ts";
import { unlessAborted } from "../../../domain/unless-aborted.ts";
import type { Embedder, EmbeddingResult } from "../../../ports/embedder.ts";
import type { DownloadOptions, ModelHub } from "../../../ports/model-hub.ts";
import { endOf, forkChild } from "../../shared/child-process.ts";
import type { Reply } from "./child.ts";

interface Running {
  readonly child: ChildProcess;
  /** Resolves with the cause. */
  readonly ended: Promise<string>;
}

/** A sentence-transformers model as an ONNX graph, in a process of its own, since kernels block their thread. */
export class OnnxEmbedder implements Embedder {
  /** Small, because a batch once begun runs to its end while other callers wait. */
  readonly batchSize = 16;
  private readonly oneAtATime = pLimit(1);
  private readonly closing = new AbortController();
  private running: Running | undefined;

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

  private async start(fetching: DownloadOptions): Promise<Running> {
    const { path } = await this.hub.fetch(this.model, "graph", fetching);
    this.closing.signal.throwIfAborted();
    const child = forkChild(import.meta.url, [path, String(this.threads)]);
    const ended = endOf(child).finally(() => {
      this.running = undefined;
    });
    this.running = { child, ended };
    return this.running;
  }

  private async ask({ child, ended }: Running, texts: readonly string[]): Promise<EmbeddingResult> {
    // Not a race with `ended`, which would hold on to every reply for as long as the process lives.
    const reply = await new Promise<Reply | undefined>((resolve) => {
      const settle = (message?: Reply): void => {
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
