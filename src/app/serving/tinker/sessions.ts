import { randomUUID } from "node:crypto";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import { TOKENS } from "../../tokens.ts";
import type { FutureResult } from "./futures.ts";
import { ClientSession } from "./session.ts";

/** A session ends after this long without a request. A live client sends a heartbeat every 10 seconds. */
export const SESSION_TIMEOUT_MS = 5 * 60_000;

/** Tracks the sessions of connected Tinker clients. A session that times out ends, and its models are released. */
@injectable()
export class TinkerSessions {
  private readonly live = new Map<string, { session: ClientSession; cancelExpiry: () => void }>();

  constructor(
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  create(): string {
    return this.renew(new ClientSession(randomUUID(), this.clock)).id;
  }

  /** Finds a session by its id, or by the id of one of its models, samplers or futures, and restarts its timeout. */
  get(id: string): ClientSession {
    const session = this.find(id);
    if (session) return session;
    throw new TunesmithError(
      "not_found",
      `The session of ${id} has ended: it was closed, it fell silent for ${SESSION_TIMEOUT_MS / 60_000} minutes, or the ` +
        "server restarted. Make a new client, and load a checkpoint.",
    );
  }

  async poll(requestId: string): Promise<FutureResult | "pending" | "gone"> {
    return this.find(requestId)?.futures.poll(requestId) ?? "gone";
  }

  async finish(id: string): Promise<void> {
    const entry = this.live.get(id);
    if (!entry) return;
    this.live.delete(id);
    entry.cancelExpiry();
    await entry.session.end(new TunesmithError("backend_crashed", "The session ended before this request did."));
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.live.keys(), (id) => this.finish(id)));
  }

  private find(id: string): ClientSession | undefined {
    const entry = this.live.get(id.replace(/:.*/s, ""));
    entry?.cancelExpiry();
    return entry && this.renew(entry.session);
  }

  private renew(session: ClientSession): ClientSession {
    const cancelExpiry = this.clock.after(SESSION_TIMEOUT_MS, () => {
      this.logger.info({ session: session.id }, "releasing the models of a Tinker client that fell silent");
      this.finish(session.id).catch((err) => this.logger.error({ err }, "releasing a Tinker client's models failed"));
    });
    this.live.set(session.id, { session, cancelExpiry });
    return session;
  }
}
