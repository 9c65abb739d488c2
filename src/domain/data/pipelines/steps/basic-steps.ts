import { z } from "zod";
import { type Message, textOf, withThinking } from "../../../chat/message.ts";
import { applyThinkPolicy, stripThinking } from "../../../chat/think-tags.ts";
import { isRecord } from "../../../collections.ts";
import { messageOf, TunesmithError } from "../../../errors.ts";
import { Pcg64 } from "../../../random.ts";
import { positiveInt } from "../../../runs/spec.ts";
import { parseJson } from "../../../text/json.ts";
import { specError } from "../../../validation.ts";
import { conditionHolds, conditionSchema, describeFailure, type RowCondition } from "../../datasets/condition.ts";
import { findCell, textOfCell } from "../../datasets/row.ts";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { passages } from "../../retrieval/document.ts";
import { searchSchema } from "../../retrieval/search.ts";
import { definedNames, keepSchema, messagesIn, onlyColumns, withCell } from "./cells.ts";
import { columnSchema, defineStep, FilteredRow, type RowOutcome, rowFailure } from "./step.ts";

export const filter = defineStep({
  options: z.strictObject({
    type: z.literal("filter"),
    where: z.array(conditionSchema).min(1).describe("A row is kept if all of them hold"),
  }),
  needs: ({ where }) => columnsTested(where),
  perRow:
    ({ where }) =>
    ({ values }) => {
      const failed = where.find((condition) => !conditionHolds(condition, values));
      return failed ? new FilteredRow(describeFailure(failed, values)) : values;
    },
});

/** Returns the columns that conditions need, except for dotted names, which may be paths into a column. */
export function columnsTested(conditions: readonly RowCondition[]): string[] {
  return conditions.map(({ column }) => column).filter((column) => !column.includes("."));
}

/** Keeps a random sample. Draws are seeded by row id, so adding or removing a row changes at most one pick. */
export const sample = defineStep({
  options: z.strictObject({
    type: z.literal("sample"),
    count: positiveInt.describe("Rows to keep"),
    seed: z.int().min(0).optional().describe("By default, the run's seed"),
  }),
  needs: () => [],
  wholeSet:
    ({ count, seed }, services) =>
    async (rows) => {
      const draws: { id: string; draw: number }[] = [];
      for await (const { id } of rows()) {
        draws.push({ id, draw: new Pcg64([seed ?? services.seed, ...new TextEncoder().encode(id)]).random() });
      }
      const dropped = draws.sort((a, b) => a.draw - b.draw).slice(count);
      return new Map(dropped.map(({ id }) => [id, `not in the sample of ${count}`]));
    },
});

export const expand = defineStep({
  options: z
    .strictObject({
      type: z.literal("expand"),
      column: columnSchema.optional().describe("A list. Each item makes a row"),
      copies: positiveInt.max(10_000).optional().describe("Each copy gets its own replies from later steps"),
      as: columnSchema
        .optional()
        .describe("The column for the item (by default it replaces the list) or for the copy's number"),
    })
    .refine(({ column, copies }) => (column === undefined) !== (copies === undefined), "give `column` or `copies`."),
  needs: ({ column }) => definedNames(column),
  adds: ({ as }) => definedNames(as),
  perRow:
    ({ column, copies = 1, as }) =>
    ({ values }) => {
      if (column === undefined) {
        return Array.from({ length: copies }, (_, index) => (as ? withCell(values, as, index + 1) : values));
      }
      const cell = findCell(values, column);
      const items = typeof cell === "string" ? parseJson(cell) : cell;
      if (!Array.isArray(items)) throw rowFailure(`"${column}" is not a list. An \`extract\` step can make it one.`);
      if (items.length === 0) return new FilteredRow(`"${column}" is an empty list`);
      return items.map((item) => withCell(values, as ?? column, item));
    },
});

/** Searches a collection. A row with no match is filtered, or a later step would have to invent its answer. */
export const retrieve = defineStep({
  options: z.strictObject({
    type: z.literal("retrieve"),
    ...searchSchema.shape,
    query: templateSchema,
    as: columnSchema.default("context").describe("The column for the passages, numbered, as one text"),
    matches_as: columnSchema.optional().describe("A column for the list of {id, text, metadata, score}"),
  }),
  needs: ({ query }) => placeholders(query),
  adds: ({ as, matches_as }) => definedNames(as, matches_as),
  perRow:
    ({ query, as, matches_as, ...settings }, { search }) =>
    async ({ values }) => {
      const matches = await search(settings, fillTemplate(query, values));
      if (matches.length === 0) return new FilteredRow("No document matches.");
      return { ...values, [as]: passages(matches), ...(matches_as !== undefined && { [matches_as]: matches }) };
    },
});

export const chat = defineStep({
  options: z.strictObject({
    type: z.literal("chat"),
    input: columnSchema.describe("The question, or the chat so far"),
    reply: columnSchema,
    system: templateSchema
      .optional()
      .describe("A system prompt for the rows. That of the generating model is never copied"),
    reasoning: z
      .union([z.boolean(), columnSchema])
      .default(false)
      .describe("False strips reasoning, true keeps what the replies hold, and a column's name reads it from there"),
    keep: keepSchema,
  }),
  needs: ({ input, reply, system, reasoning, keep }) => [
    ...definedNames(input, reply, typeof reasoning === "string" ? reasoning : undefined),
    ...placeholders(system),
    ...keep,
  ],
  adds: ({ keep }) => [...keep, "messages"],
  replaces: () => true,
  perRow:
    ({ input, reply, system, reasoning, keep }) =>
    ({ values }) => {
      const thinking = typeof reasoning === "string" ? textOfCell(findCell(values, reasoning)).trim() : "";
      const replies = messagesIn(values, reply, "assistant");
      const turns = [
        ...messagesIn(values, input, "user").filter(({ role }) => !system || role !== "system"),
        ...replies.map((turn, index) =>
          thinking && index === replies.length - 1 ? withReasoning(turn, thinking) : turn,
        ),
      ];
      const opening: Message[] = system ? [{ role: "system", content: fillTemplate(system, values) }] : [];
      // Stripping also detects a reply that is only reasoning, so it runs even when the reasoning is kept.
      const stripped = applyThinkPolicy(turns, "strip");
      const messages = [...opening, ...(reasoning ? applyThinkPolicy(turns, "allow") : stripped)];
      return { ...onlyColumns(values, keep), messages };
    },
});

function withReasoning(reply: Message, thinking: string): Message {
  return { ...reply, content: withThinking(thinking, stripThinking(textOf(reply))) };
}

/** The step that represents, in a spec, a function from a project's pipeline module. */
export const custom = defineStep({
  options: z.strictObject({
    type: z.literal("custom"),
    index: z.int().min(0).describe("The function's index among the module's steps"),
    models: z.array(z.string().min(1)).default([]).describe("The models that the function calls"),
    adds: z.array(columnSchema).optional().describe("The columns that it writes, so that later steps can be checked"),
  }),
  needs: () => [],
  adds: ({ adds }) => adds ?? "unknown",
  models: ({ models }) => models,

  perRow({ index }, { customSteps }) {
    const run = customSteps.get(index);
    if (!run) throw specError("steps", "a custom step is a function in a module under pipelines/. Run that by name.");
    return async ({ values }, context) => {
      try {
        // The function gets a copy, because rows that were split from one parent share their nested values.
        return outcomeOf(await run(structuredClone(values), context));
      } catch (error) {
        if (error instanceof TunesmithError || context.signal.aborted) throw error;
        throw rowFailure(`the function threw: ${messageOf(error)}`);
      }
    };
  },
});

function outcomeOf(returned: unknown): RowOutcome {
  if (returned === null) return new FilteredRow("the function returned null");
  if (Array.isArray(returned) && returned.length === 0) return new FilteredRow("the function returned no rows");
  // The JSON round trip gives later steps what a dataset would hold. For example, a Date becomes text.
  if ([returned].flat().every(isRecord)) return JSON.parse(JSON.stringify(returned));
  throw rowFailure("the function must return the row's values, a list of such, or null.");
}
