import type { AnalysisFormat, StoredOperation } from "../../../domain/analysis/report.ts";
import type { Transport } from "../transport.ts";
import { runPath } from "./runs.ts";

function operationPath(id: string, name: string): string {
  return `${runPath(id)}/operations/${encodeURIComponent(name)}`;
}

export function analysisCalls(transport: Transport) {
  return {
    operations(id: string): AsyncIterable<Omit<StoredOperation, "data" | "figures">> {
      return transport.list(`${runPath(id)}/operations`);
    },

    operation(id: string, name: string): Promise<StoredOperation> {
      return transport.json(operationPath(id, name));
    },

    operationFile(id: string, name: string, file: string, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${operationPath(id, name)}/files/${encodeURIComponent(file)}`, { signal });
    },

    exportAnalysis(id: string, format: AnalysisFormat, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${runPath(id)}/export`, { query: { format }, signal });
    },
  };
}
