import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../../support/scratch-folder.ts";
import { serve } from "../../../support/service.ts";
import { canIsolate, LOOPBACK_ONLY } from "../../support/loopback.ts";
import { pythonEnv } from "../../support/python.ts";

const PYTHON = ["inspect-ai", ["inspect-ai==0.3.298", "openai==3.76.1"]] as const;
const ASKED = {
  model: "HuggingFaceTB/SmolLM2-135M-Instruct",
  system: "Answer in one short sentence.",
  max_tokens: 24,
  questions: [
    ["What is the capital of France?", "Paris"],
    ["What is the capital of Japan?", "Tokyo"],
    ["What is the capital of Italy?", "Rome"],
  ],
};
const SUM = "It is 42, since I added them.";

/** The greedy replies of the chat route, which other tests check. Asking for them also downloads the model. */
async function chatReplies() {
  const api = await serve();
  const replies = [];
  for (const [content] of ASKED.questions) {
    const messages = [
      { role: "system", content: ASKED.system },
      { role: "user", content },
    ];
    const chat = { model: ASKED.model, messages, max_tokens: ASKED.max_tokens, temperature: 0 };
    replies.push((await api.post("/v1/chat/completions", chat)).body.choices[0].message.content);
  }
  await api.close();
  return replies;
}

/** Runs a Python script, or else the Node client, with no network but loopback. */
async function seenBy(client) {
  if (client) await pythonEnv(...PYTHON);
  const job = JSON.stringify({ ...ASKED, client, python: client && PYTHON, folder: scratchFolder() });
  const trial = [process.execPath, "--import", "tsx", join(import.meta.dirname, "trial.ts"), job];
  const env = { ...process.env, HF_HUB_OFFLINE: "1" };
  const { stdout } = await promisify(execFile)("unshare", [...LOOPBACK_ONLY, ...trial], { env });
  console.log(stdout);
  const { seen, paths } = JSON.parse(stdout);
  expect(paths).toEqual(["/v1/responses"]);
  return seen;
}

describe.skipIf(!canIsolate())("on SmolLM2-135M-Instruct, and with a tool loop on a scripted model", () => {
  test.each([
    ["Node", undefined],
    ["Python", "responses_client.py"],
  ])("OpenAI's %s client creates, streams and parses responses", async (_, script) => {
    const replies = await chatReplies();
    const loop = [SUM, ["message", "reasoning", "function_call", "function_call_output"]];
    const seen = await seenBy(script);
    expect(seen).toEqual({ created: replies, streamed: replies, parsed: expect.any(Array), tools: [loop, loop] });
    expect(seen.parsed).toEqual([expect.any(String), seen.parsed[0]]);
  });

  test("inspect-ai's openai/ provider evaluates, whole and streamed", async () => {
    const replies = await chatReplies();
    const { whole, streamed } = await seenBy("inspect_eval.py");
    expect(streamed).toEqual(whole);
    expect(whole).toMatchObject({
      questions: { replies, accuracy: 1, stops: ["stop", "stop", "stop"] },
      cut: { stops: ["max_tokens"], output_tokens: 2 },
      tools: { replies: [SUM], accuracy: 1, roles: [["user", "assistant", "tool", "assistant"]] },
    });
    expect(JSON.parse(whole.json.replies[0])).toMatchObject({ city: expect.any(String) });
  });
});
