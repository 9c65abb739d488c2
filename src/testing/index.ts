export type { MockBackend } from "./mock-backend.ts";
export { mockBackend } from "./mock-backend.ts";
export type { MockAnswer, MockProvider } from "./mock-provider.ts";
export { mockProvider } from "./mock-provider.ts";
export { mockVectorStore } from "./mock-vector-store.ts";

/** Loads the ports' contract suites. They need vitest, and the mocks do not, so they are loaded only on request. */
export function loadContracts(): Promise<typeof import("./contracts/contracts.ts")> {
  return import("./contracts/contracts.ts");
}
