import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { scratchFolder } from "./scratch-folder.ts";

const REPLIES = {
  openai: (said) => ({
    choices: [
      {
        message: { role: "assistant", content: said.content ?? said, tool_calls: said.tool_calls },
        finish_reason: said.finish_reason ?? "stop",
      },
    ],
    usage: { prompt_tokens: 10, completion_tokens: 2 },
  }),
  anthropic: (text) => ({
    type: "message",
    content: [{ type: "text", text }],
    stop_reason: "end_turn",
    usage: { input_tokens: 10, output_tokens: 2 },
  }),
  gemini: (text) => ({
    candidates: [{ content: { role: "model", parts: [{ text }] }, finishReason: "STOP" }],
    usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 2 },
  }),
};

/** A provider on loopback. `answer` gives the reply's text, a status to fail with, or for OpenAI `{content, tool_calls, finish_reason}`. */
export async function fakeProvider(type: keyof typeof REPLIES, answer: (body) => string | number) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    requests.push(body);
    const said = answer(body);
    const failed = typeof said === "number";
    response.writeHead(failed ? said : 200, { "content-type": "application/json" });
    response.end(JSON.stringify(failed ? { error: { message: "No." } } : REPLIES[type](said)));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { requests, settings: { type, base_url: `http://127.0.0.1:${server.address().port}` } };
}

export function configFile(config: object, dotEnv = "") {
  const folder = scratchFolder();
  writeFileSync(join(folder, ".env"), dotEnv);
  writeFileSync(join(folder, "tunesmith.yaml"), stringify(config));
  return join(folder, "tunesmith.yaml");
}
