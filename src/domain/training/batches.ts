import { Pcg64 } from "../random.ts";

export interface TrainingBatchOptions {
  readonly batchSize: number;
  readonly epochs: number;
  readonly dropLast: boolean;
  readonly maxSteps?: number | undefined;
}

/** One step's rows. `step`, `epoch` and `batch` (the index within the epoch) all count from 0. */
export interface TrainingBatch<T> {
  readonly epoch: number;
  readonly batch: number;
  readonly step: number;
  readonly rows: readonly T[];
}

/** Decides which rows each step trains on. That depends only on the step number, so resuming a run changes no batch. */
export class BatchPlan<T> {
  readonly batchesPerEpoch: number;
  readonly totalSteps: number;
  private readonly batchSize: number;

  constructor(
    private readonly rows: readonly T[],
    { batchSize, epochs, dropLast, maxSteps }: TrainingBatchOptions,
  ) {
    this.batchSize = batchSize;
    this.batchesPerEpoch = (dropLast ? Math.floor : Math.ceil)(rows.length / batchSize);
    this.totalSteps = Math.min(this.batchesPerEpoch * epochs, maxSteps ?? Number.POSITIVE_INFINITY);
  }

  positionOf(step: number): { epoch: number; batch: number } {
    return { epoch: Math.floor(step / this.batchesPerEpoch), batch: step % this.batchesPerEpoch };
  }

  *from(firstStep: number): Generator<TrainingBatch<T>, undefined> {
    let order: T[] = [];
    for (let step = firstStep; step < this.totalSteps; step++) {
      const { epoch, batch } = this.positionOf(step);
      // The shuffle is seeded by the epoch alone, as in tinker-cookbook. `splitRows` has already applied the run's
      // seed.
      if (batch === 0 || step === firstStep) order = new Pcg64(epoch).shuffle(this.rows);
      yield { step, epoch, batch, rows: order.slice(batch * this.batchSize, (batch + 1) * this.batchSize) };
    }
  }
}
