import { z } from "zod";
import { stripThinking } from "../../../chat/think-tags.ts";
import { jsonIn, listedIn, taggedIn } from "../text/extraction.ts";
import { textIn, withCell } from "./cells.ts";
import { columnSchema, defineStep, rowFailure } from "./step.ts";

const options = z
  .strictObject({
    type: z.literal("extract"),
    column: columnSchema,
    tag: z
      .string()
      .regex(/^[A-Za-z_][\w-]*$/, "give the bare name, such as `fact`.")
      .optional(),
    all: z.boolean().default(false).describe("A list of every such tag's text. Otherwise there must be exactly one"),
    format: z.enum(["json", "list"]).optional().describe("`list` reads bulleted, numbered or plain lines"),
    schema: z.record(z.string(), z.unknown()).optional().describe("A JSON Schema that the value must fit"),
    as: columnSchema,
  })
  .refine(({ tag, format }) => (tag === undefined) !== (format === undefined), "give `tag` or `format`.")
  .refine(({ tag, all }) => tag || !all, { path: ["all"], message: "this goes with `tag`." })
  .refine(({ format, schema }) => format === "json" || !schema, {
    path: ["schema"],
    message: "this goes with `format: json`.",
  });

export const extract = defineStep({
  options,
  needs: ({ column }) => [column],
  adds: ({ as }) => [as],
  perRow({ column, tag, all, format, schema = {}, as }, { checkJson }) {
    const fail = (fault: string): never => {
      throw rowFailure(`"${column}" ${fault}.`);
    };

    async function read(text: string, signal: AbortSignal): Promise<unknown> {
      if (format === "json") {
        const checked = await checkJson(schema, jsonIn(text) ?? text, signal);
        return "fault" in checked ? fail(`does not fit: ${checked.fault}`) : checked.json;
      }
      const items = tag ? (taggedIn(text, tag) ?? fail(`never closes a <${tag}>`)) : listedIn(text);
      if (items.length === 0) fail(tag ? `has no text in <${tag}> tags` : "has no list");
      if (!tag || all) return items;
      return items.length === 1 ? items[0] : fail(`has ${items.length} <${tag}> tags. Set \`all: true\` to take them`);
    }

    return async ({ values }, { signal }) =>
      withCell(values, as, await read(stripThinking(textIn(values, column)), signal));
  },
});
