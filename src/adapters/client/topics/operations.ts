import type { ApiCaller, ApiKey, CreatedKey, KeyRequest } from "../../../domain/operations/access/api-key.ts";
import type { LineageNode, LineageRequest } from "../../../domain/operations/lineage.ts";
import type { ApiTransport, Paginator } from "../transport.ts";

export function operationsMethods(transport: ApiTransport) {
  return {
    /** The response holds the secret key, which the server cannot show again. */
    createKey(request: KeyRequest): Promise<CreatedKey> {
      return transport.post("/v1/keys", request);
    },

    keys(): Paginator<ApiKey> {
      return transport.list("/v1/keys");
    },

    currentKey(): Promise<ApiCaller> {
      return transport.json("/v1/keys/current");
    },

    revokeKey(id: string): Promise<ApiKey> {
      return transport.post(`/v1/keys/${encodeURIComponent(id)}/revoke`);
    },

    /** Returns the server's OpenAPI document. */
    openApi(): Promise<unknown> {
      return transport.json("/openapi.json");
    },

    clearCache(): Promise<{ deleted: number }> {
      return transport.post("/v1/cache/clear");
    },

    lineage(request: LineageRequest): Promise<LineageNode> {
      return transport.json("/v1/lineage", { query: request });
    },
  };
}
