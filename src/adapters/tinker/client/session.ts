import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { REPLIES } from "../wire/messages.ts";
import type { TinkerConnection, TinkerServerConfig } from "./connection.ts";

const HEARTBEAT_MS = 10_000;
const ONCE = { attempts: 1, timeoutMs: HEARTBEAT_MS };

/**
 * A session on a Tinker server, kept alive by heartbeats. The protocol frees models and samplers only when their
 * session ends, so each trainer or sampler has its own. A trainer shares its session with its snapshots, and the
 * session ends when the last of them closes.
 */
export class TinkerClientSession {
  private holders = 1;
  private samplers = 0;
  private readonly heartbeat: NodeJS.Timeout;

  private constructor(
    readonly connection: TinkerConnection,
    readonly config: TinkerServerConfig,
    readonly id: string,
  ) {
    this.heartbeat = setInterval(() => this.beat(), HEARTBEAT_MS).unref();
  }

  static async open(connection: TinkerConnection, signal?: AbortSignal): Promise<TinkerClientSession> {
    const config = await connection.handshake();
    const { protocolVersion: sdk_version } = connection.settings;
    const body = { tags: ["tunesmith"], user_metadata: { client: "tunesmith" }, sdk_version };
    const reply = (await connection.post("create_session", body, { signal })).as(REPLIES.session);
    for (const message of [reply.warning_message, reply.error_message])
      if (message) connection.warn(`says: ${message}`);
    return new TinkerClientSession(connection, config, reply.session_id);
  }

  get isOpen(): boolean {
    return this.holders > 0;
  }

  nextSamplerId(): number {
    return this.samplers++;
  }

  /** Adds a holder of the session, which must call `release` when it is done. */
  share(): this {
    this.holders++;
    return this;
  }

  async release(): Promise<void> {
    if (--this.holders === 0) await this.end();
  }

  async end(): Promise<void> {
    this.holders = 0;
    clearInterval(this.heartbeat);
    // If this request fails, as on SkyRL, which lacks the route, the session expires when its heartbeats stop. SkyRL
    // counts from the last heartbeat and never expires a session that had none, so one is sent.
    const body = { reason: { type: "success" }, detail: null };
    await this.connection.call(`sessions/${this.id}/finish`, { ...ONCE, body }).catch(() => this.beat());
  }

  /** A missed beat is not an error: if the session has expired, the next request says so. */
  private async beat(): Promise<void> {
    await this.connection.post("session_heartbeat", { session_id: this.id }, ONCE).catch(() => {});
  }
}

/**
 * Turns `not_found` into `backend_crashed`, from which a run recovers. A model or sampler that was open and is no
 * longer found was lost when the server restarted or its session expired.
 */
export function asCrash(error: unknown): unknown {
  return hasCode(error, "not_found") ? new TunesmithError("backend_crashed", error.message) : error;
}
