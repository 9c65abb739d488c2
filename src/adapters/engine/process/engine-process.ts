import type { ChildProcess } from "node:child_process";
import { TunesmithError } from "../../../domain/errors.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { OnToken } from "../../../ports/sampler.ts";
import { endOf, forkChild } from "../../shared/child-process.ts";
import { afterMicrotasks } from "./batch-calls.ts";
import type { EngineArgument, EngineMethod, EngineReply, EngineRequest, EngineResult } from "./host.ts";

interface PendingEngineCall {
  resolve(result: unknown): void;
  reject(reason: unknown): void;
  onToken?: OnToken;
}

/**
 * A handle on the engine's child process. The engine runs apart because kernels block their thread, and running out of
 * memory kills a process. Once the child dies, every call rejects with `backend_crashed`.
 */
export class EngineProcess {
  private readonly child: ChildProcess;
  private readonly exited: Promise<void>;
  private readonly pending = new Map<number, PendingEngineCall>();
  private readonly outbox: EngineRequest[] = [];
  private exitError: TunesmithError | undefined;
  private ids = 0;

  constructor(settings: EngineSettings) {
    this.child = forkChild(import.meta.url, [JSON.stringify(settings)], ["--expose-gc"]);
    this.child.on("message", (reply: EngineReply) => this.settle(reply));
    this.exited = endOf(this.child).then((cause) => this.onExit(cause));
  }

  get alive(): boolean {
    return this.exitError === undefined;
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** Calls an engine method. An abort rejects at once, and the engine stops when its current kernel returns. */
  async call<M extends EngineMethod>(
    method: M,
    argument: EngineArgument<M>,
    signal?: AbortSignal,
    onToken?: OnToken,
  ): Promise<EngineResult<M>> {
    signal?.throwIfAborted();
    if (this.exitError) throw this.exitError;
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
      })) as EngineResult<M>;
    } finally {
      this.pending.delete(id);
      signal?.removeEventListener("abort", abort);
    }
  }

  /** Kills the process, which is safe because everything that must survive is already in a checkpoint. */
  stop(): Promise<void> {
    this.child.kill("SIGKILL");
    return this.exited;
  }

  /**
   * Sends the requests of one tick as one message. Otherwise pipe timing would decide which sequences share a batch,
   * which changes the last bits of their logprobs and would make on-policy runs irreproducible.
   */
  private send(request: EngineRequest): void {
    if (this.outbox.push(request) === 1) void afterMicrotasks().then(() => this.flush());
  }

  private flush(): void {
    const requests = this.outbox.splice(0);
    try {
      // A send error means that the child has died, which the `exit` handler reports.
      this.child.send(requests, () => {});
    } catch (error) {
      for (const { id } of requests) this.pending.get(id)?.reject(error);
    }
  }

  private settle(reply: EngineReply): void {
    const pending = this.pending.get(reply.id);
    if ("error" in reply) {
      const { code, message } = reply.error;
      pending?.reject(code ? new TunesmithError(code, message) : new Error(`The engine failed: ${message}`));
    } else if ("token" in reply) pending?.onToken?.(reply.token, reply.rollout, reply.scores);
    else pending?.resolve(reply.result);
  }

  private onExit(cause: string): void {
    const hint =
      cause === "SIGKILL" ? " If the machine ran out of memory, lower engine.pack_tokens or max_length." : "";
    this.exitError = new TunesmithError("backend_crashed", `The engine's process ended (${cause}).${hint}`);
    for (const { reject } of this.pending.values()) reject(this.exitError);
  }
}
