import OpenAI from "openai";
import { expect, test } from "vitest";
import { SCHEMAS, validatorOf } from "../../support/json-schemas.ts";
import { serve } from "../../support/service.ts";

test("the untuned SmolLM2-135M-Instruct writes only valid JSON, with no repair", async () => {
  const { url } = await serve({ overrides: ["calls.repairs=0"] });
  const { completions } = new OpenAI({ baseURL: `${url}/v1`, apiKey: "any", maxRetries: 0 }).chat;
  const cases = Object.values(SCHEMAS).flatMap(({ schema }) => [0, 1].map((temperature) => ({ schema, temperature })));
  await Promise.all(
    cases.map(async ({ schema, temperature }) => {
      const { choices } = await completions.create({
        model: "HuggingFaceTB/SmolLM2-135M-Instruct",
        messages: [{ role: "user", content: "Zoë Müller, 34, booked a table for two in 東京 today." }],
        response_format: { type: "json_schema", json_schema: { name: "reply", schema } },
        max_tokens: 40,
        temperature,
        seed: 0,
      });
      const { content } = choices[0].message;
      console.log(JSON.stringify([choices[0].finish_reason, content]));
      expect(validatorOf(schema)(content), content).toBe(true);
    }),
  );
}, 600_000);
