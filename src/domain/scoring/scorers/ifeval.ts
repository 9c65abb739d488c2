import { z } from "zod";
import { parseJson } from "../../text/json.ts";
import { INSTRUCTIONS, type InstructionCheck } from "./ifeval-instructions.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

/** A schema for a list, which also accepts JSON text because that is how a CSV cell holds a list. */
function list<Item extends z.ZodType>(item: Item) {
  return z.preprocess((cell) => (typeof cell === "string" ? (parseJson(cell) ?? cell) : cell), z.array(item).min(1));
}

const rowSchema = z
  .object({ instruction_id_list: list(z.enum(Object.keys(INSTRUCTIONS))), kwargs: list(z.unknown()) })
  .transform(({ instruction_id_list, kwargs }, context) =>
    instruction_id_list.flatMap((id, index): { id: string; check: InstructionCheck }[] => {
      const read = INSTRUCTIONS[id]?.safeParse(kwargs[index] ?? {});
      for (const { path, message } of read?.error?.issues ?? []) {
        context.addIssue({ code: "custom", path: ["kwargs", index, ...path], message });
      }
      return read?.success ? [{ id, check: read.data }] : [];
    }),
  );

/** Checks the instructions that a row lists in its columns `instruction_id_list` and `kwargs`. */
export const ifeval = defineScorer({
  options: scorerOptions("ifeval", {
    mode: z
      .enum(["strict", "loose"])
      .default("strict")
      .describe("loose also tries the reply without its first line, its last line and its asterisks"),
    level: z
      .enum(["prompt", "instruction"])
      .default("prompt")
      .describe("prompt: 1 if every instruction is followed. instruction: the share of instructions followed"),
  }),
  needsTarget: () => false,
  create:
    ({ mode, level }) =>
    ({ output, values }) => {
      const { data: instructions, error } = rowSchema.safeParse(values);
      if (error) {
        const faults = error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
        return { value: null, reason: `The row's instructions cannot be read. ${faults.join("; ")}` };
      }
      // A blank reply fails every instruction, even "no commas" and "no forbidden words".
      const variants = (mode === "loose" ? looseVariants(output) : [output]).filter((text) => text.trim() !== "");
      const missed = instructions.filter(({ check }) => !variants.some(check)).map(({ id }) => id);
      if (missed.length === 0) return { value: 1 };
      const value = level === "prompt" ? 0 : 1 - missed.length / instructions.length;
      return { value, reason: `Not followed: ${missed.join(", ")}.` };
    },
});

/** The variants of a reply that loose mode accepts: without a greeting line, a sign-off line or Markdown emphasis. */
function looseVariants(reply: string): string[] {
  const lines = reply.split("\n");
  const cuts = [lines.slice(1), lines.slice(0, -1), lines.slice(1, -1)].map((kept) => kept.join("\n").trim());
  return [...new Set([reply, ...cuts].flatMap((text) => [text, text.replaceAll("*", "")]))];
}
