import { z } from "zod";
import { type Message, messageSchema, messagesSchema, type Tool } from "../../../chat/message.ts";
import { isRecord } from "../../../collections.ts";
import type { SourceRow } from "../../../data/datasets/row.ts";
import type { EvalCase } from "../../../data/datasets/row-chats.ts";
import type { SearchSettings } from "../../../data/retrieval/search.ts";
import type { ParsedReply } from "../../../models/renderers/renderer.ts";
import { unlessAborted } from "../../../unless-aborted.ts";
import { validate } from "../../../validation.ts";
import { type CallableTool, declarationOf, runToolCalls, type ToolResources } from "./tool-calls.ts";

/** A row as something to attempt: its prompt, its tools and its target, which the policy is never shown. */
export interface Problem extends EvalCase {
  readonly row: SourceRow & { readonly id: number };
}

/** What follows one reply of the policy. */
export interface Reaction {
  /** Added to the chat, after which the policy replies again. None ends the episode. */
  readonly messages: readonly Message[];
  /** Summed over the episode, and added to what the spec's rewards give. */
  readonly reward?: number;
}

/** One episode in progress. It may keep state between replies. */
export interface EnvironmentState {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** If it throws, the episode has no reward, and the run goes on. */
  react(reply: ParsedReply, signal: AbortSignal): Reaction | Promise<Reaction>;
}

/**
 * Starts an episode. The episodes of a group share the seed, so that they face the same task, and any randomness must
 * come from it, or a resumed run would differ.
 */
export type Environment = (problem: Problem, seed: number) => EnvironmentState | Promise<EnvironmentState>;

/** The row's prompt, and one reply. */
export const singleTurn: Environment = ({ prompt, tools }) => ({
  messages: prompt,
  tools,
  react: () => ({ messages: [] }),
});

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

export const functionSchema = z.custom((value) => typeof value === "function", "must be a function.");

const toolSchema = z.looseObject({ name: z.string().min(1), call: functionSchema });

// A project's module is run without a type check, so what it returns is input like any other.
const taskSchema = z.strictObject({
  messages: messagesSchema.optional(),
  tools: z.array(toolSchema).refine(hasDistinctNames, "two tools have the same name.").optional(),
  respond: functionSchema.optional(),
});
const reactionSchema = z.strictObject({ messages: z.array(messageSchema).default([]), reward: z.number().optional() });

/** Adds what all environments need: tool calls are answered, turns are counted, and a cancel is never kept waiting. */
export function createEnvironment(
  definition: EnvironmentDefinition,
  maxTurns: number,
  resources: ToolResources,
): Environment {
  return async (problem, seed) => {
    const task = await definition.start(problem, seed);
    const { messages = problem.prompt } = validateReturnValue("start", taskSchema, task);
    const tools = task.tools ?? [];
    let turns = 0;
    return {
      messages,
      tools: tools.map(declarationOf),
      async react(reply, signal) {
        const isLast = ++turns >= maxTurns;
        if (reply.message.tool_calls?.length || reply.unparsedToolCalls?.length) {
          // Nobody would read the results of the last turn's calls.
          return { messages: isLast ? [] : await unlessAborted(runToolCalls(reply, tools, resources, signal), signal) };
        }
        const reaction = await unlessAborted(respond(task, reply.message, signal), signal);
        return isLast ? { ...reaction, messages: [] } : reaction;
      },
    };
  };
}

async function respond(task: Task, ...given: Parameters<NonNullable<Task["respond"]>>): Promise<Reaction> {
  return validateReturnValue("respond", reactionSchema, (await task.respond?.(...given)) ?? {});
}

function validateReturnValue<Schema extends z.ZodType>(
  method: string,
  schema: Schema,
  value: unknown,
): z.output<Schema> {
  if (!isRecord(value)) throw new Error(`${method}() must return an object.`);
  return validate(z.object({ [method]: schema }), { [method]: value }, "invalid_config")[method] as z.output<Schema>;
}

function hasDistinctNames(tools: readonly Pick<CallableTool, "name">[]): boolean {
  return new Set(tools.map(({ name }) => name)).size === tools.length;
}
