import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ApiCaller } from "../../../domain/operations/access/api-key.ts";
import type { Clock } from "../../../ports/clock.ts";
import { Authenticator } from "../../operations/access/authenticator.ts";
import { newKey } from "../../operations/access/secrets.ts";
import { TOKENS } from "../../tokens.ts";
import { TinkerCheckpoints } from "./checkpoints.ts";
import { LocalModels } from "./local-models.ts";

export const TICKET_LIFETIME_MS = 60 * 60_000;

type FileContentsByName = Readonly<Record<string, Uint8Array>>;

/**
 * Issues download links for checkpoints. Tinker clients send no API key when they download, so each link carries a
 * ticket: a secret that gives access to one checkpoint for a limited time.
 */
@injectable()
export class TinkerDownloads {
  private readonly tickets = new Map<string, { path: string; holder: ApiCaller }>();

  constructor(
    @inject(TinkerCheckpoints) private readonly checkpoints: TinkerCheckpoints,
    @inject(LocalModels) private readonly models: LocalModels,
    @inject(Authenticator) private readonly callers: Authenticator,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  async issue(path: string, holder: ApiCaller): Promise<{ ticket: string; fileNames: string[]; expires: string }> {
    const fileNames = Object.keys(await this.filesOf(path));
    // A ticket has the format of an API key, so the logger redacts it in the same way.
    const ticket = newKey();
    this.tickets.set(ticket, { path, holder });
    this.clock.after(TICKET_LIFETIME_MS, () => this.tickets.delete(ticket));
    return { ticket, fileNames, expires: new Date(this.clock.now() + TICKET_LIFETIME_MS).toISOString() };
  }

  async redeem(ticket: string): Promise<FileContentsByName> {
    const issued = this.tickets.get(ticket);
    if (issued && !(await this.callers.isRevoked(issued.holder))) return this.filesOf(issued.path);
    throw new TunesmithError("forbidden", "This link has expired, or was never issued. Ask for a new one.");
  }

  private async filesOf(path: string): Promise<FileContentsByName> {
    const { checkpoint, run } = await this.checkpoints.get(path);
    return (await this.models.load(run.pinned)).backend.adapterFiles(checkpoint.samplerPath);
  }
}
