import { analysisCalls } from "./topics/analyses.ts";
import { cacheCalls } from "./topics/cache.ts";
import { collectionCalls } from "./topics/collections.ts";
import { comparisonCalls } from "./topics/comparisons.ts";
import { datasetCalls } from "./topics/datasets.ts";
import { evalCalls } from "./topics/evals.ts";
import { keyCalls } from "./topics/keys.ts";
import { leaderboardCalls } from "./topics/leaderboards.ts";
import { lineageCalls } from "./topics/lineage.ts";
import { modelCalls } from "./topics/models.ts";
import { pipelineCalls } from "./topics/pipelines.ts";
import { promptCalls } from "./topics/prompts.ts";
import { provenanceCalls } from "./topics/provenance.ts";
import { runCalls } from "./topics/runs.ts";
import { type ClientOptions, Transport } from "./transport.ts";

/**
 * The REST API, typed. Lists are fetched a page at a time as they are read, and failures are `TunesmithError`s.
 * Topics share one set of names, so a call is named for its subject: `cancelRun`, not `cancel`.
 */
export function createClient(options: ClientOptions) {
  const transport = new Transport(options);
  return {
    ...analysisCalls(transport),
    ...cacheCalls(transport),
    ...collectionCalls(transport),
    ...comparisonCalls(transport),
    ...datasetCalls(transport),
    ...evalCalls(transport),
    ...keyCalls(transport),
    ...leaderboardCalls(transport),
    ...lineageCalls(transport),
    ...modelCalls(transport),
    ...promptCalls(transport),
    ...pipelineCalls(transport),
    ...provenanceCalls(transport),
    ...runCalls(transport),
  };
}

export type TunesmithClient = ReturnType<typeof createClient>;
