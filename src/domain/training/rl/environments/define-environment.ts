import type { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import type { SearchSettings } from "../../../data/retrieval/search.ts";
import type { Problem, Reaction } from "../environment.ts";
import type { CallableTool, ToolResources } from "../tools/tool.ts";

/** One episode in progress. Keep its state in the closure of `start`. */
export interface Task {
  /** By default, the row's prompt. */
  readonly messages?: readonly Message[];
  readonly tools?: readonly CallableTool[];
  /** Answers each reply that calls no tool. Without it, or if it returns no messages, that reply ends the episode. */
  respond?(reply: Message, signal: AbortSignal): Partial<Reaction> | Promise<Partial<Reaction>>;
}

export interface EnvironmentDefinition {
  /** Replies in an episode, unless the spec says otherwise. */
  readonly max_turns?: number;
  /** A group's episodes share the seed. Take all randomness from it, or a resumed run would differ. */
  start(problem: Problem, seed: number): Task | Promise<Task>;
}

export interface BuiltinEnvironment<Options = Readonly<Record<string, unknown>>> {
  /** Its keys in a spec, beside `type` and `max_turns`. */
  readonly options: z.ZodObject & z.ZodType<Options>;
  /** Gives its options with the revision of each collection that they name. `at` is a place among them. */
  pin(options: Options, pinSearch: <S extends SearchSettings>(settings: S, at: string) => Promise<S>): Promise<Options>;
  create(options: Options, resources: ToolResources): Promise<EnvironmentDefinition>;
}

/** Gives the default export of a module in `environments/` its types. */
export function defineEnvironment(definition: EnvironmentDefinition): EnvironmentDefinition {
  return definition;
}
