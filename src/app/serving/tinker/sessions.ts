import { randomUUID } from "node:crypto";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import { TOKENS } from "../../tokens.ts";
import type { Outcome } from "./futures.ts";
import { Session } from "./session.ts";

/** A live client is heard from every 10 seconds. */
export const SESSION_MS = 5 * 60_000;

/** The Tinker clients that are connected. One that falls silent is taken to be gone, and its models are released. */
@injectable()
export class TinkerSessions {
  private readonly live = new Map<string, { session: Session; cancelExpiry: () => void }>();

  constructor(
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  create(): string {
    return this.renew(new Session(randomUUID(), this.clock)).id;
  }

  /** By its own id or that of anything in it. Asking counts as a sign of life. */
  get(id: string): Session {
    const session = this.find(id);
    if (session) return session;
    throw new TunesmithError(
      "not_found",
      `The session of ${id} has ended: it was closed, it fell silent for ${SESSION_MS / 60_000} minutes, or the ` +
        "server restarted. Make a new client, and load a checkpoint.",
    );
  }

  async poll(requestId: string): Promise<Outcome | "pending" | "gone"> {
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

  private find(id: string): Session | undefined {
    const entry = this.live.get(id.replace(/:.*/s, ""));
    entry?.cancelExpiry();
    return entry && this.renew(entry.session);
  }

  private renew(session: Session): Session {
    const cancelExpiry = this.clock.after(SESSION_MS, () => {
      this.logger.info({ session: session.id }, "releasing the models of a Tinker client that fell silent");
      this.finish(session.id).catch((err) => this.logger.error({ err }, "releasing them failed"));
    });
    this.live.set(session.id, { session, cancelExpiry });
    return session;
  }
}
