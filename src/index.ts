import type { Service, StartOptions } from "./library.ts";

export type { Settings } from "./app/config/config.ts";
export type { Ports, Service, StartOptions } from "./library.ts";
export * from "./module-api.ts";

/** Starts the service in this process. Its code is loaded now, so that importing the package stays quick. */
export async function startService(options: StartOptions = {}): Promise<Service> {
  const { startInProcess } = await import("./library.ts");
  return startInProcess(options);
}
