import { createContext, Script } from "node:vm";
import { isRecord } from "../../domain/collections.ts";

const context = createContext({ compute: undefined });
const call = new Script("compute()");

/**
 * Returns the result of `compute`, or undefined after `ms`. The vm module is used only for its timeout, which can stop
 * synchronous code even inside a regular expression. It provides no sandbox.
 */
export function runWithTimeout<Result extends object>(ms: number, compute: () => Result): Result | undefined {
  context.compute = compute;
  try {
    return call.runInContext(context, { timeout: Math.ceil(ms) });
  } catch (error) {
    if (isRecord(error) && error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    context.compute = undefined;
  }
}
