import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { hasCode } from "../../domain/errors.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { Clock } from "../../ports/clock.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { Shutdown } from "../runs/shutdown.ts";
import { TOKENS } from "../tokens.ts";
import { withProbeTimeout } from "./probe-timeout.ts";

/** An id that no run or file has. A "not found" answer for it proves that the store is responding. */
const PROBE_ID = "readiness-probe";

export interface ReadinessChecks {
  readonly database: boolean;
  readonly artifacts: boolean;
  readonly running: boolean;
}

/** Reports whether this process should be sent requests. It only reads, so a node with a full disk can still delete. */
@injectable()
export class ReadinessCheck {
  /** The probe in progress. Concurrent checks share it, so that a slow store is not flooded with probes. */
  private probing: Promise<[boolean, boolean]> | undefined;

  constructor(
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(Shutdown) private readonly shutdown: Shutdown,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  async check(): Promise<ReadinessChecks> {
    this.probing ??= Promise.all([
      this.answers("database", this.runs.find(PROBE_ID)),
      this.answers("artifacts", this.artifacts.read(PROBE_ID)),
    ]).finally(() => {
      this.probing = undefined;
    });
    const [database, artifacts] = await this.probing;
    return { database, artifacts, running: !this.shutdown.signal.aborted };
  }

  private async answers(check: keyof ReadinessChecks, probe: Promise<unknown>): Promise<boolean> {
    try {
      await withProbeTimeout(probe, this.clock);
      return true;
    } catch (err) {
      if (hasCode(err, "not_found")) return true;
      this.logger.warn({ check, err }, "not ready");
      return false;
    }
  }
}
