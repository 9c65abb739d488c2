import { dataMethods } from "./topics/data.ts";
import { evalMethods } from "./topics/evals.ts";
import { modelMethods } from "./topics/models.ts";
import { operationsMethods } from "./topics/operations.ts";
import { runMethods } from "./topics/runs.ts";
import { storedChatMethods } from "./topics/stored-chats.ts";
import type { ApiTransport } from "./transport.ts";

/**
 * The client methods that work in both Node and a browser.
 * All topics share one namespace, so a method's name includes its subject: `cancelRun`, not `cancel`.
 */
export function apiMethods(transport: ApiTransport) {
  return {
    ...dataMethods(transport),
    ...evalMethods(transport),
    ...modelMethods(transport),
    ...operationsMethods(transport),
    ...runMethods(transport),
    ...storedChatMethods(transport),
  };
}

export type ApiMethods = ReturnType<typeof apiMethods>;
