import { z } from "zod";
import { passages } from "../../../data/retrieval/document.ts";
import { searchSchema } from "../../../data/retrieval/search.ts";
import type { BuiltinTool } from "./tool.ts";

const MAX_LENGTH = 2000;

const options = z.strictObject({
  type: z.literal("search"),
  ...searchSchema.shape,
  description: z.string().min(1).default("Finds the passages that are nearest in meaning to a query."),
});

export const search = {
  options,
  create: ({ description, ...settings }, resources) => ({
    name: "search",
    description,
    parameters: {
      type: "object",
      properties: { query: { type: "string", maxLength: MAX_LENGTH } },
      required: ["query"],
    },
    call: async ({ query }, signal) =>
      passages(await resources.search(settings, String(query), signal)) || "Nothing was found.",
  }),
} satisfies BuiltinTool<z.infer<typeof options>>;
