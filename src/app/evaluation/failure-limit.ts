import { TunesmithError } from "../../domain/errors.ts";
import { MAX_MISSING_PERCENT, shouldStop } from "../../domain/evaluation/missing-scores.ts";
import { WaitQueue } from "../concurrency/waiting.ts";

/** Only this many samples run at once, until a few scores have shown that the model and the scorers work. */
const TRIAL_SAMPLES = 32;
const SCORES_THAT_END_THE_TRIAL = 8;

/** Stops an eval early, before it has paid for the rest, once too many of its samples have failed or got no score. */
export class FailureLimit {
  private readonly line = new WaitQueue();
  private inFlight = 0;
  private finished = 0;
  private lost = 0;
  private hasStopped = false;

  constructor(private readonly planned: number) {}

  /** `runSample` runs one sample. If the sample fails or gets no score, it resolves to the reason. */
  async watch(runSample: () => Promise<string | undefined>, signal: AbortSignal): Promise<void> {
    await this.line.join(() => this.admit(), signal);
    try {
      const reason = await runSample();
      this.finished++;
      if (reason === undefined || !shouldStop(++this.lost, this.finished, this.planned)) return;
      this.hasStopped = true;
      throw tooManyLost(`The run stopped early, as ${this.lost} of its first ${this.finished}`, reason);
    } finally {
      this.inFlight--;
      this.line.advance();
    }
  }

  private admit(): boolean {
    if (this.hasStopped) return false;
    if (this.inFlight >= TRIAL_SAMPLES && this.finished - this.lost < SCORES_THAT_END_THE_TRIAL) return false;
    this.inFlight++;
    return true;
  }
}

/** The error for an eval with too many missing scores. `howMany` reads like "56 of 60". */
export function tooManyLost(howMany: string, reason: string): TunesmithError {
  return new TunesmithError(
    "invalid_data",
    `${howMany} samples failed or could not be scored, and a score may lack at most ${MAX_MISSING_PERCENT}. ` +
      `Fix the cause, and then resume or regrade the run, which keeps its replies. The cause of one: ${reason}`,
  );
}
