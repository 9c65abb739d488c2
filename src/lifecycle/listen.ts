import type { AddressInfo } from "node:net";
import type { Api } from "../adapters/http/api.ts";
import { RequestsInFlight } from "../adapters/http/requests-in-flight.ts";
import type { Config } from "../app/config/config.ts";
import { messageOf, TunesmithError } from "../domain/errors.ts";
import type { Cleanups } from "./cleanups.ts";

export async function listen(api: Api, { host, port }: Config["server"], cleanups: Cleanups) {
  cleanups.push(() => api.close());
  const requests = new RequestsInFlight(api.server);
  await api.listen({ host, port }).catch((cause) => {
    const message = `Cannot listen on ${host}:${port} (${messageOf(cause)}). Try another --port.`;
    throw new TunesmithError("invalid_config", message, { cause });
  });
  return { url: localUrl(api.server.address() as AddressInfo), requests };
}

function localUrl({ address, family, port }: AddressInfo): string {
  if (address === "0.0.0.0" || address === "::") return `http://127.0.0.1:${port}`;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}
