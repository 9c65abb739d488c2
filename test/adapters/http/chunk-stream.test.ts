import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { ChunkStream } from "../../../src/adapters/http/openai/completion.ts";

test("choices are opened once and in order, whichever speaks first", async () => {
  const sent = [];
  const reply = { type: () => reply, header: () => reply, send: (body) => sent.push(body) };
  const stream = new ChunkStream(reply, { id: "c", created: 0, model: "m" }, false);
  stream.delta({ type: "text", text: "third" }, 2);
  stream.delta({ type: "text", text: "first" }, 0);
  stream.finish({ choices: [] });

  const chunks = (await text(sent[0])).match(/\{.*\}/g).map((chunk) => JSON.parse(chunk).choices[0]);
  expect(chunks.map(({ index, delta }) => `${index} ${delta.role ?? delta.content}`)).toEqual([
    "0 assistant",
    "1 assistant",
    "2 assistant",
    "2 third",
    "0 first",
  ]);
});
