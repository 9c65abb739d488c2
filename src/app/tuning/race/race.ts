import type { TuneSpec } from "../../../domain/tuning/tune-spec.ts";
import type { Models } from "../../models/models.ts";
import type { Predictors } from "../../models/predictors.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { ExampleEmbeddings } from "./example-embeddings.ts";
import type { TuningData } from "./split-data.ts";
import type { Standings } from "./standings.ts";
import type { TimeBudget } from "./time-budget.ts";

/** The state of a tune run, and the services that its candidates work with. */
export interface Race {
  readonly spec: TuneSpec;
  readonly run: RunContext;
  readonly data: TuningData;
  readonly budget: TimeBudget;
  readonly standings: Standings;
  readonly embeddings: ExampleEmbeddings;
  readonly predictors: Predictors;
  readonly models: Models;
  /** The seconds that are left, beyond those kept for refitting and testing the best models so far. */
  spareSeconds(): number;
}
