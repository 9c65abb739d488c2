import type { z } from "zod";
import type { Tool } from "../../../chat/message.ts";
import type { SearchFunction } from "../../../data/retrieval/search.ts";
import type { CheckJson } from "../../../offloading.ts";

type JsonObject = Readonly<Record<string, unknown>>;

export interface CallableTool {
  readonly name: string;
  readonly description?: string;
  /** A JSON Schema. Arguments that do not fit it go back to the model as an error, and never reach `call`. */
  readonly parameters?: JsonObject;
  /** Return the model's own mistakes as text, so that it can learn from them. Throwing fails the episode. */
  call(args: JsonObject, signal: AbortSignal): string | Promise<string>;
}

/** What tools need from outside the domain. */
export interface ToolResources {
  readonly search: SearchFunction;
  readonly checkJson: CheckJson;
}

export interface BuiltinTool<Options = JsonObject> {
  /** Its keys in a spec, with its name as `type`. */
  readonly options: z.ZodObject & z.ZodType<Options>;
  /** Called when a run is submitted, which is the time to refuse, and again when it starts. */
  create(options: Options, resources: ToolResources): CallableTool | Promise<CallableTool>;
}

export function declarationOf({ name, description, parameters }: CallableTool): Tool {
  return {
    type: "function",
    function: { name, ...(description && { description }), ...(parameters && { parameters }) },
  };
}

export function toolError(reason: string): string {
  return `Error: ${reason}`;
}
