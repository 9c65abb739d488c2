import { z } from "zod";
import { hasCode } from "../../errors.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

export const jsonSchema = defineScorer({
  options: scorerOptions("json_schema", {
    schema: z.record(z.string(), z.unknown()).default({}).describe("By default any JSON passes"),
  }),
  needsTarget: () => false,
  check: ({ schema }, { where, checkJsonSchema }) => checkJsonSchema(schema, `${where}.schema`),
  create:
    ({ schema }, services) =>
    async ({ output }, signal) => {
      try {
        const checked = await services.checkJson(schema, output, signal);
        return "fault" in checked ? { value: 0, reason: `The reply does not fit: ${checked.fault}.` } : { value: 1 };
      } catch (error) {
        if (hasCode(error, "invalid_data")) return { value: null, reason: error.message };
        throw error;
      }
    },
});
