import type { Transport } from "../transport.ts";

export function cacheCalls(transport: Transport) {
  return {
    clearCache(): Promise<{ deleted: number }> {
      return transport.json("/v1/cache/clear", { method: "POST" });
    },
  };
}
