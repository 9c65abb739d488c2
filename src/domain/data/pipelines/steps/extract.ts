import { z } from "zod";
import { stripThinking } from "../../../chat/think-tags.ts";
import { jsonIn } from "../../../text/json.ts";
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
    all: z
      .boolean()
      .default(false)
      .describe("Extract a list with the text of every such tag. Otherwise there must be exactly one"),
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

const LIST_ITEM = /^(\s*)(?:[-*+•]|\(?\d{1,3}[.)]|\*\*\d{1,3}[.)]\*\*)\s+(\S.*)$/;

/** Returns the text in each `<tag>`, or undefined if one is unclosed, as items may be cut off or merged. */
export function taggedIn(text: string, tag: string): string[] | undefined {
  const [, ...opened] = text.split(new RegExp(`<${tag}(?:\\s[^<>]*)?>`, "i"));
  const close = new RegExp(`</${tag}\\s*>`, "i");
  // A model that names the tag before using it, as in "here are the <fact> tags:", opens one too many.
  const items = opened.length > 1 && /^[`"']?\s*tags?\b/i.test(opened[0] ?? "") ? opened.slice(1) : opened;
  if (!items.every((item) => close.test(item))) return undefined;
  return items.map((item) => item.slice(0, item.search(close)).trim()).filter(Boolean);
}

/**
 * Returns the items of a bulleted or numbered list, without the text around it. An indented line belongs to the item
 * above. If no line has a bullet or number, every line is an item, except for lines that end with a colon.
 */
export function listedIn(text: string): string[] {
  const lines = text.split(/\r\n?|\n/).filter((line) => line.trim() && !line.trimStart().startsWith("```"));
  const depth = lines.map((line) => LIST_ITEM.exec(line)?.[1]?.length).find((each) => each !== undefined);
  if (depth === undefined) return lines.map(unwrapped).filter((line) => !line.endsWith(":"));
  const items: string[] = [];
  for (const line of lines) {
    const indented = line.search(/\S/) > depth + 1;
    const item = LIST_ITEM.exec(line)?.[2];
    if (indented && items.length > 0) items.push(`${items.pop()}\n${line.trim()}`);
    else if (item) items.push(item);
  }
  return items.map(unwrapped);
}

function unwrapped(item: string): string {
  return item
    .trim()
    .replace(/^\*\*([^*]+)\*\*$/, "$1")
    .replace(/^["“]([^"“”]+)["”]$/, "$1");
}
