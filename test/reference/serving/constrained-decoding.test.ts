import OpenAI from "openai";
import { zodFunction, zodResponseFormat } from "openai/helpers/zod";
import { expect, test } from "vitest";
import { z } from "zod";
import { serve } from "../../support/service.ts";
import { canIsolate } from "../support/loopback.ts";
import { pythonEnv } from "../support/python.ts";
import { runClient } from "./isolated.ts";

const SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct";
const clientEnv = () => pythonEnv("structured", ["openai", "huggingface_hub", "jsonschema", "rfc3339-validator"]);

/** Ten schemas in all, for 200 replies. */
const SCHEMA_GROUPS = ["person sentiment tags order", "nullable union tree", "formats patterns counts"];

test.skipIf(!canIsolate()).each(SCHEMA_GROUPS)("the untuned SmolLM2 needs no repair for: %s", async (group) => {
  const schemas = group.split(" ");
  const replies = await runClient(await clientEnv(), "structured_client.py", SMOLLM2, ...schemas);
  for (const schema of schemas) {
    const own = replies.filter((reply) => reply.schema === schema);
    const closed = own.filter(({ reason }) => reason === "length").length;
    console.log(`${schema}: ${closed} of ${own.length} closed at max_tokens. ${JSON.stringify(own[0].text)}`);
    expect(own.map(({ faults }) => faults)).toEqual(Array(20).fill([]));
  }
});

test.skipIf(!canIsolate())("OpenAI's Python client parses replies and calls, and completes text", async () => {
  const { bookings, calls, texts, follow_up } = await runClient(await clientEnv(), "parsing_client.py", SMOLLM2);
  console.log({ bookings, calls, texts, follow_up });
  for (const [whole, streamed] of [bookings, calls, texts]) expect(streamed).toEqual(whole);
  expect([bookings[0].day, calls[0].city, texts[0]]).toEqual(["2031-05-03", "Oslo", " Paris"]);
  expect(follow_up).toBeTruthy();
});

test("OpenAI's Node client parses replies and calls, whole and streamed", async () => {
  const { url } = await serve({ overrides: ["calls.repairs=0"] });
  const { completions } = new OpenAI({ baseURL: `${url}/v1`, apiKey: "any", maxRetries: 0 }).chat;
  const contact = z.object({ name: z.string(), email: z.email(), day: z.iso.date() });
  const messages = [{ role: "user", content: "Anna (anna@mail.example) booked a table for 2031-05-03." }];
  const ask = { model: SMOLLM2, messages, temperature: 0, max_tokens: 100 };
  const tools = [zodFunction({ name: "book", parameters: contact })];
  for (const request of [
    { ...ask, response_format: zodResponseFormat(contact, "contact") },
    { ...ask, tools, tool_choice: { type: "function", function: { name: "book" } } },
  ]) {
    const both = [await completions.parse(request), await completions.stream(request).finalChatCompletion()];
    const [whole, streamed] = both.map(
      ({ choices: [{ message }] }) => message.parsed ?? message.tool_calls[0].function.parsed_arguments,
    );
    console.log(whole);
    expect(streamed).toEqual(contact.parse(whole));
  }
});
