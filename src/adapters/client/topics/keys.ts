import type { ApiKey, Caller, CreatedKey, KeyRequest } from "../../../domain/operations/access/api-key.ts";
import type { Transport } from "../transport.ts";

export function keyCalls(transport: Transport) {
  return {
    /** The answer holds the key itself, which the server cannot show again. */
    createKey(request: KeyRequest): Promise<CreatedKey> {
      return transport.post("/v1/keys", request);
    },

    keys(): AsyncIterable<ApiKey> {
      return transport.list("/v1/keys");
    },

    currentKey(): Promise<Caller> {
      return transport.json("/v1/keys/current");
    },

    revokeKey(id: string): Promise<ApiKey> {
      return transport.json(`/v1/keys/${encodeURIComponent(id)}/revoke`, { method: "POST" });
    },
  };
}
