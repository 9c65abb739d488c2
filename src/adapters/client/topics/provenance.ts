import type { PipelineRow, RowProvenance, RowStatus } from "../../../domain/data/pipelines/row.ts";
import type { Transport } from "../transport.ts";
import { runPath } from "./runs.ts";

export function provenanceCalls(transport: Transport) {
  return {
    pipelineRows(id: string, status?: RowStatus): AsyncIterable<PipelineRow> {
      return transport.list(`${runPath(id)}/rows`, { status });
    },

    rowProvenance(dataset: string, row: number): Promise<RowProvenance> {
      return transport.json(`/v1/datasets/${encodeURIComponent(dataset)}/rows/${row}/provenance`);
    },
  };
}
