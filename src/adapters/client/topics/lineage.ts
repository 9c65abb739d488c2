import type { LineageNode, LineageRequest } from "../../../domain/operations/lineage.ts";
import type { Transport } from "../transport.ts";

export function lineageCalls(transport: Transport) {
  return {
    lineage(request: LineageRequest): Promise<LineageNode> {
      return transport.json("/v1/lineage", { query: request });
    },
  };
}
