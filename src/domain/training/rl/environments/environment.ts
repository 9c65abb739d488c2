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

/** A dataset row as an RL problem: its prompt, its tools, and its target, which the policy never sees. */
export interface Problem extends EvalCase {
  readonly row: SourceRow & { readonly id: number };
}

/** The environment's response to one reply of the policy. */
export interface Reaction {
  /** Messages to add to the chat before the policy replies again. An empty list ends the episode. */
  readonly messages: readonly Message[];
  /** A reward for this turn. These are summed over the episode and added to the spec's `rewards`. */
  readonly reward?: number;
}

/** The environment's side of one episode in progress. It may keep state between replies. */
export interface EnvironmentState {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** Responds to a reply of the policy. If it throws, the episode gets no reward and the run continues. */
  react(reply: ParsedReply, signal: AbortSignal): Reaction | Promise<Reaction>;
}

/**
 * Starts an episode. The episodes of a group share the seed, so that they face the same task. All randomness must come
 * from the seed, or a resumed run would differ.
 */
export type Environment = (problem: Problem, seed: number) => EnvironmentState | Promise<EnvironmentState>;

/** The default environment: the policy gets the row's prompt and replies once. */
export const singleTurn: Environment = ({ prompt, tools }) => ({
  messages: prompt,
  tools,
  react: () => ({ messages: [] }),
});

/** One episode of a user's environment, as `start` returns it. Keep its state in the closure of `start`. */
export interface Task {
  /** The episode's first messages. By default they are the row's prompt. */
  readonly messages?: readonly Message[];
  readonly tools?: readonly CallableTool[];
  /** Responds to each reply that calls no tool. If it is missing or gives no messages, the episode ends. */
  respond?(reply: Message, signal: AbortSignal): Partial<Reaction> | Promise<Partial<Reaction>>;
}

export interface EnvironmentDefinition {
  /** The most replies in an episode, unless the spec sets another limit. */
  readonly max_turns?: number;
  /** Starts an episode. A group shares the seed. Take all randomness from it, or a resumed run would differ. */
  start(problem: Problem, seed: number): Task | Promise<Task>;
}

export interface BuiltinEnvironment<Options = Readonly<Record<string, unknown>>> {
  /** The schema of the environment's keys in a spec, other than `type` and `max_turns`. */
  readonly options: z.ZodObject & z.ZodType<Options>;
  /** Returns the options with each collection pinned to a revision. `at` is the option's path, for error messages. */
  pin(options: Options, pinSearch: <S extends SearchSettings>(settings: S, at: string) => Promise<S>): Promise<Options>;
  create(options: Options, resources: ToolResources): Promise<EnvironmentDefinition>;
}

/** Adds type checking to the default export of a module in `environments/`. */
export function defineEnvironment(definition: EnvironmentDefinition): EnvironmentDefinition {
  return definition;
}

export const functionSchema = z.custom((value) => typeof value === "function", "must be a function.");

const toolSchema = z.looseObject({ name: z.string().min(1), call: functionSchema });

// A project's module runs without a type check, so its return values are validated like any other input.
const taskSchema = z.strictObject({
  messages: messagesSchema.optional(),
  tools: z.array(toolSchema).refine(hasDistinctNames, "two tools have the same name.").optional(),
  respond: functionSchema.optional(),
});
const reactionSchema = z.strictObject({ messages: z.array(messageSchema).default([]), reward: z.number().optional() });

/** Wraps a definition so that it runs tool calls, enforces the turn limit, and never delays a cancellation. */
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
          // The last turn's tool calls are not run, because the policy would never read their results.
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
