import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { REPLIES } from "../wire/messages.ts";
import type { TinkerConnection, TinkerServerConfig } from "./connection.ts";

const HEARTBEAT_MS = 10_000;
const ONCE = { attempts: 1, timeoutMs: HEARTBEAT_MS };

/**
 * The protocol frees models and samplers only by ending their session. So each trainer or sampler has its own, which
 * a trainer shares with its snapshots, and which ends when the last of them closes.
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

  /** For one more holder, who must release it. */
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
    // Failing that, and on SkyRL, which has no such route, the session expires once its heartbeats stop.
    // SkyRL counts from the last beat, so a session too short to have had one would keep its model for ever.
    const body = { reason: { type: "success" }, detail: null };
    await this.connection.call(`sessions/${this.id}/finish`, { ...ONCE, body }).catch(() => this.beat());
  }

  /** A missed beat is not an error: if the session has expired, the next request says so. */
  private async beat(): Promise<void> {
    await this.connection.post("session_heartbeat", { session_id: this.id }, ONCE).catch(() => {});
  }
}

/** What was open and can no longer be found was lost in a restart or an expiry, which a run recovers from. */
export function asCrash(error: unknown): unknown {
  return hasCode(error, "not_found") ? new TunesmithError("backend_crashed", error.message) : error;
}
