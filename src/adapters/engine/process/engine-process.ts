import type { ChildProcess } from "node:child_process";
import { TunesmithError } from "../../../domain/errors.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { OnToken } from "../../../ports/sampler.ts";
import { endOf, forkChild } from "../../shared/child-process.ts";
import { promisesSettled } from "./promises-settled.ts";
import type { Argument, Method, Reply, Request, Result } from "./protocol.ts";

interface Pending {
  resolve(result: unknown): void;
  reject(reason: unknown): void;
  onToken?: OnToken;
}

/**
 * The engine, in a process of its own: kernels block their thread, and running out of memory kills a process.
 * Once it dies, every call rejects with `backend_crashed`.
 */
export class EngineProcess {
  private readonly child: ChildProcess;
  private readonly exited: Promise<void>;
  private readonly pending = new Map<number, Pending>();
  private readonly outbox: Request[] = [];
  private death: TunesmithError | undefined;
  private ids = 0;

  constructor(settings: EngineSettings) {
    this.child = forkChild(import.meta.url, [JSON.stringify(settings)], ["--expose-gc"]);
    this.child.on("message", (reply: Reply) => this.settle(reply));
    this.exited = endOf(this.child).then((cause) => this.mourn(cause));
  }

  get alive(): boolean {
    return this.death === undefined;
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** An abort rejects at once. The engine drops the work when the kernel in progress returns. */
  async call<M extends Method>(
    method: M,
    argument: Argument<M>,
    signal?: AbortSignal,
    onToken?: OnToken,
  ): Promise<Result<M>> {
    signal?.throwIfAborted();
    if (this.death) throw this.death;
    const id = this.ids++;
    const abort = (): void => {
      this.send({ id, abort: true });
      this.pending.get(id)?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort);
    try {
      return (await new Promise((resolve, reject) => {
        this.pending.set(id, { resolve, reject, onToken });
        this.send({ id, method, argument, streams: onToken !== undefined });
      })) as Result<M>;
    } finally {
      this.pending.delete(id);
      signal?.removeEventListener("abort", abort);
    }
  }

  /** The engine holds nothing that is not also stored, or meant to be lost. */
  stop(): Promise<void> {
    this.child.kill("SIGKILL");
    return this.exited;
  }

  /**
   * Requests made together travel as one message. Sent apart, the timing of the pipe would decide which sequences share
   * a batch, and with it the last bits of their logprobs, so no on-policy run could be repeated.
   */
  private send(request: Request): void {
    if (this.outbox.push(request) === 1) void promisesSettled().then(() => this.flush());
  }

  private flush(): void {
    const requests = this.outbox.splice(0);
    try {
      // The callback hears of a failure only when the child has died, which `exit` reports.
      this.child.send(requests, () => {});
    } catch (error) {
      for (const { id } of requests) this.pending.get(id)?.reject(error);
    }
  }

  private settle(reply: Reply): void {
    const pending = this.pending.get(reply.id);
    if ("error" in reply) {
      const { code, message } = reply.error;
      pending?.reject(code ? new TunesmithError(code, message) : new Error(`The engine failed: ${message}`));
    } else if ("token" in reply) pending?.onToken?.(reply.token, reply.rollout);
    else pending?.resolve(reply.result);
  }

  private mourn(cause: string): void {
    const hint =
      cause === "SIGKILL" ? " If the machine ran out of memory, lower engine.pack_tokens or max_length." : "";
    this.death = new TunesmithError("backend_crashed", `The engine's process ended (${cause}).${hint}`);
    for (const { reject } of this.pending.values()) reject(this.death);
  }
}
