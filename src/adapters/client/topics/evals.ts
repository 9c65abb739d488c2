import type { EvalListing } from "../../../domain/evaluation/catalogue/listing.ts";
import type { EvalFormat } from "../../../domain/evaluation/exports/eval-report.ts";
import type { Page } from "../../../domain/page.ts";
import type { GroupSummary } from "../../../domain/runs/results.ts";
import type { Run } from "../../../domain/runs/run.ts";
import type { AgreementRequest, ScorerAgreement } from "../../../domain/scoring/judging/agreement.ts";
import type { Transport } from "../transport.ts";
import { runPath } from "./runs.ts";

export function evalCalls(transport: Transport) {
  return {
    evals(): AsyncIterable<EvalListing> {
      return transport.list("/v1/evals");
    },

    agreement(id: string, request: AgreementRequest): Promise<ScorerAgreement> {
      return transport.json(`${runPath(id)}/agreement`, { query: request });
    },

    /** Starts a run that scores an eval's saved replies again. */
    regrade(id: string, changes: object = {}): Promise<Run> {
      return transport.post(`${runPath(id)}/regrade`, changes);
    },

    async breakdown(id: string, by: string): Promise<GroupSummary[]> {
      return (await transport.json<Page<GroupSummary>>(`${runPath(id)}/breakdown`, { query: { by } })).data;
    },

    exportEval(id: string, format: EvalFormat, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${runPath(id)}/export`, { query: { format }, signal });
    },
  };
}
