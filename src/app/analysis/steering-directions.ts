import { inject, injectable } from "inversify";
import { directionIn, type ResidualStreamSize } from "../../domain/analysis/direction.ts";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import type { Steering, SteeringOptions } from "../../domain/models/steering.ts";
import { specError } from "../../domain/validation.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { TOKENS } from "../tokens.ts";
import { AnalysisStore } from "./analysis-store.ts";
import { resolveOutput } from "./earlier-outputs.ts";

/** Loads the concept directions that analysis runs have found, for steering models. */
@injectable()
export class SteeringDirections {
  constructor(
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(AnalysisStore) private readonly analyses: AnalysisStore,
  ) {}

  /** Resolves steering options to a vector. `where` is their location in the spec or config, for errors. */
  async pin(choice: SteeringOptions, stream: ResidualStreamSize, where: string): Promise<Steering> {
    try {
      const ref = { output: "direction", from: choice.direction };
      const { run = "", name } = await resolveOutput(ref, { before: [], from: undefined }, this.runs);
      const { hook, vector } = directionIn(await this.analyses.load(run, name), stream);
      return { ...choice, hook, vector: [...vector.data] };
    } catch (error) {
      if (hasCode(error, "storage_unavailable")) throw error;
      throw error instanceof TunesmithError ? specError(`${where}.direction`, error.message) : error;
    }
  }
}
