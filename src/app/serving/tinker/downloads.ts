import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Caller } from "../../../domain/operations/access/api-key.ts";
import type { Clock } from "../../../ports/clock.ts";
import { Authenticator } from "../../operations/access/authenticator.ts";
import { newKey } from "../../operations/access/secrets.ts";
import { TOKENS } from "../../tokens.ts";
import { TinkerCheckpoints } from "./checkpoints.ts";
import { LocalModels } from "./local-models.ts";

export const TICKET_MS = 60 * 60_000;

type Files = Readonly<Record<string, Uint8Array>>;

/** Clients download without their key, so each link carries a ticket: a secret that opens one checkpoint for a while. */
@injectable()
export class TinkerDownloads {
  private readonly tickets = new Map<string, { path: string; holder: Caller }>();

  constructor(
    @inject(TinkerCheckpoints) private readonly checkpoints: TinkerCheckpoints,
    @inject(LocalModels) private readonly models: LocalModels,
    @inject(Authenticator) private readonly callers: Authenticator,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  async issue(path: string, holder: Caller): Promise<{ ticket: string; fileNames: string[]; expires: string }> {
    const fileNames = Object.keys(await this.filesOf(path));
    // It has the shape of a key, and so is kept out of the log like one.
    const ticket = newKey();
    this.tickets.set(ticket, { path, holder });
    this.clock.after(TICKET_MS, () => this.tickets.delete(ticket));
    return { ticket, fileNames, expires: new Date(this.clock.now() + TICKET_MS).toISOString() };
  }

  async redeem(ticket: string): Promise<Files> {
    const issued = this.tickets.get(ticket);
    if (issued && !(await this.callers.isRevoked(issued.holder))) return this.filesOf(issued.path);
    throw new TunesmithError("forbidden", "This link has expired, or was never issued. Ask for a new one.");
  }

  private async filesOf(path: string): Promise<Files> {
    const { checkpoint, run } = await this.checkpoints.get(path);
    return (await this.models.load(run.pinned)).backend.adapterFiles(checkpoint.samplerPath);
  }
}
