import { availableParallelism } from "node:os";
import pLimit, { type LimitFunction } from "p-limit";
import type { Tinypool } from "tinypool";
import { getOrCreate } from "../../domain/collections.ts";
import { deserializeError, messageOf, TunesmithError } from "../../domain/errors.ts";
import type { PoolCall, ProcessPool } from "../../ports/process-pool.ts";
import { loaderFlags } from "../shared/child-process.ts";
import type { PoolReply } from "./serve-calls.ts";

const HEAP_MB = 1024;
const IDLE_MS = 60_000;
/** The pool may grow to this size even on few cores, so that a few slow inputs do not hold up all other calls. */
const MIN_PROCESSES = 4;

interface CallGroup {
  readonly oneAtATime: LimitFunction;
  /** Each caller, known by its signal, has one call at most waiting for its turn, so callers alternate. */
  readonly callers: WeakMap<AbortSignal, LimitFunction>;
  calls: number;
}

/** The pool uses processes rather than threads, because a thread that runs out of memory can end the whole service. */
export class ChildProcessPool implements ProcessPool {
  private pool: Promise<Tinypool> | undefined;
  private isClosed = false;
  private readonly groups = new Map<string, CallGroup>();

  /** `entry` is a module whose default export is made by `serveCalls`. No process starts before the first call. */
  constructor(private readonly entry: URL) {}

  async run(
    call: PoolCall,
    options: { group: string; signal?: AbortSignal },
  ): Promise<{ result: unknown } | undefined> {
    const { signal } = options;
    const group = getOrCreate(this.groups, options.group, () => ({
      oneAtATime: pLimit(1),
      callers: new WeakMap(),
      calls: 0,
    }));
    const callersTurn = (signal && group.callers.get(signal)) ?? pLimit(1);
    if (signal) group.callers.set(signal, callersTurn);
    group.calls++;
    try {
      const reply = await callersTurn(() =>
        group.oneAtATime(() => {
          signal?.throwIfAborted();
          return this.send(call);
        }),
      );
      if (!reply || "result" in reply) return reply;
      throw deserializeError(reply.error);
    } finally {
      if (--group.calls === 0) this.groups.delete(options.group);
    }
  }

  /** Ends the pool's processes. Later calls are refused. */
  async close(): Promise<void> {
    this.isClosed = true;
    await (await this.pool)?.destroy();
  }

  private async send(call: PoolCall): Promise<PoolReply> {
    if (this.isClosed) throw new TunesmithError("not_ready", "The service has been closed.");
    this.pool ??= this.start();
    try {
      return await (await this.pool).run(call);
    } catch (cause) {
      if (messageOf(cause) !== "Worker exited unexpectedly") throw cause;
      const message = `The process that worked on this input ended, most likely for needing over ${HEAP_MB} MB. Shorten the input.`;
      throw new TunesmithError("too_large", message, { cause });
    }
  }

  private async start(): Promise<Tinypool> {
    const { Tinypool } = await import("tinypool");
    const pool = new Tinypool({
      filename: this.entry.href,
      runtime: "child_process",
      serialization: "advanced",
      execArgv: [`--max-old-space-size=${HEAP_MB}`, ...loaderFlags(this.entry.href)],
      minThreads: 0,
      maxThreads: Math.max(MIN_PROCESSES, availableParallelism()),
      idleTimeout: IDLE_MS,
    });
    // The pool emits an error when an idle process ends. That is harmless, since the next call starts another.
    return pool.on("error", () => {});
  }
}
