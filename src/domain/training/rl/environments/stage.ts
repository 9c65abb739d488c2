import { z } from "zod";
import { messageSchema, messagesSchema } from "../../../chat/message.ts";
import { isRecord } from "../../../collections.ts";
import { unlessAborted } from "../../../unless-aborted.ts";
import { validate } from "../../../validation.ts";
import type { Environment, Reaction } from "../environment.ts";
import { answerCalls } from "../tools/answer-calls.ts";
import { type CallableTool, declarationOf, type ToolResources } from "../tools/tool.ts";
import type { EnvironmentDefinition, Task } from "./define-environment.ts";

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
export function stage(definition: EnvironmentDefinition, maxTurns: number, resources: ToolResources): Environment {
  return async (problem, seed) => {
    const task = await definition.start(problem, seed);
    const { messages = problem.prompt } = returned("start", taskSchema, task);
    const tools = task.tools ?? [];
    let turns = 0;
    return {
      messages,
      tools: tools.map(declarationOf),
      async react(reply, signal) {
        const isLast = ++turns >= maxTurns;
        if (reply.message.tool_calls?.length || reply.unparsedToolCalls?.length) {
          // Nobody would read the results of the last turn's calls.
          return { messages: isLast ? [] : await unlessAborted(answerCalls(reply, tools, resources, signal), signal) };
        }
        const reaction = await unlessAborted(respond(task, reply.message, signal), signal);
        return isLast ? { ...reaction, messages: [] } : reaction;
      },
    };
  };
}

async function respond(task: Task, ...given: Parameters<NonNullable<Task["respond"]>>): Promise<Reaction> {
  return returned("respond", reactionSchema, (await task.respond?.(...given)) ?? {});
}

function returned<Schema extends z.ZodType>(method: string, schema: Schema, value: unknown): z.output<Schema> {
  if (!isRecord(value)) throw new Error(`${method}() must return an object.`);
  return validate(z.object({ [method]: schema }), { [method]: value }, "invalid_config")[method] as z.output<Schema>;
}

function hasDistinctNames(tools: readonly Pick<CallableTool, "name">[]): boolean {
  return new Set(tools.map(({ name }) => name)).size === tools.length;
}
