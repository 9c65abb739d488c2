import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { JsonTokenizer } from "../../../src/adapters/tokenizers/json-tokenizer.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const tokenizer = new JsonTokenizer(JSON.parse(tinyModelFiles()["tokenizer.json"]));
const END = "<|im_end|>";
const GRPO = {
  kind: "grpo",
  base_model: "builtin/tiny",
  dataset: "sums",
  columns: { input: "question", target: "answer" },
};
const TOOLS = { ...GRPO, renderer: "qwen3_instruct", environment: "tools", rewards: ["exact"] };

const call = (name, args) => `<tool_call>\n${JSON.stringify({ name, arguments: args })}\n</tool_call>`;
const taught = (data) => tokenizer.decode(data.flatMap(({ targets, weights }) => targets.filter((_, i) => weights[i])));
const said = (role, { messages }) => messages.filter((each) => each.role === role).map(({ content }) => content);

/** The example's project, on a back end whose nth rollout opens with `openings[n]`, and then says `next(chat)`. */
async function scripted(openings = [], next = (_chat) => "") {
  const trained = [];
  const close = async () => {};
  const sample = async ({ prompt, count }) =>
    Array.from({ length: count }, (_, n) => {
      const chat = tokenizer.decode(prompt);
      const isFirst = chat.split("<|im_start|>assistant").length === 2;
      const tokens = tokenizer.encode((isFirst ? openings[n] : next(chat)) + END);
      return { tokens, logprobs: tokens.map(() => -1), stopReason: "stop" };
    });
  const forward = async (data) => ({ loss: 0, logprobs: data.map(({ targets }) => targets.map(() => -1)) });
  const trainer = {
    forward,
    forwardBackward(data) {
      trained.push(...data);
      return forward(data);
    },
    optimStep: async () => ({}),
    save: async (name) => ({ statePath: name, samplerPath: name }),
    snapshot: async () => ({ sample, close }),
    close,
  };
  const teacher = { logprobs: async (tokens, _signal, from) => tokens.slice(from).map(() => -2), close };
  const backend = {
    describe: async () => ({ contextLength: 4096 }),
    openTrainer: async () => trainer,
    openSampler: async () => teacher,
    close,
  };

  const folder = scratchFolder();
  cpSync(join(import.meta.dirname, "../../../examples/environments"), folder, { recursive: true });
  const api = await serve({
    configFile: join(folder, "tunesmith.yaml"),
    rebind: (container) => container.rebind(TOKENS.backends).toConstantValue(new Map([["local", backend]])),
  });
  await api.upload("sums", "question,answer\nWhat is 2 * 3?,6\n");
  async function play(spec) {
    const run = await api.run({ ...spec, group_size: openings.length });
    expect(run.error).toBeNull();
    return { ...run, episodes: await api.list(run.id, "samples"), metrics: (await api.list(run.id, "metrics"))[0] };
  }
  const file = (name) => join(folder, "environments", name);
  return { ...api, trained, play, file };
}

test("tool calls are answered, bad ones with an error, and only what the policy wrote is trained on", async () => {
  const openings = [
    call("calculator", { expression: "2 * 3" }),
    call("calculater", {}),
    call("calculator", { expression: 6 }),
    "<tool_call>\n{oops\n</tool_call>",
    call("calculator", { expression: "2 *" }) + call("calculator", { expression: "1" }),
  ];
  const api = await scripted(openings, (chat) => /<tool_response>\n(\d+)/.exec(chat)?.[1] ?? "?");
  const { episodes, spec } = await api.play(TOOLS);
  expect(spec.environment).toEqual({ type: "tools", tools: ["calculator"], max_turns: 5 });
  expect(episodes.map((episode) => said("tool", episode))).toEqual([
    ["6"],
    ['Error: there is no tool "calculater". Did you mean "calculator"?'],
    ["Error: the arguments do not fit: /expression must be string."],
    [expect.stringMatching(/^Error: this call could not be read/)],
    ["Error: the expression ends too soon.", "1"],
  ]);
  expect(episodes.map(({ reward }) => reward)).toEqual([1, 0, 0, 0, 0]);
  expect(taught(api.trained)).toBe(openings.map((opening, n) => opening + END + "6???1"[n] + END).join(""));
});

test.each([
  ["grpo", "all_assistant_messages", ["9", "6", "no", "1"]],
  ["grpo", "last_assistant_message", ["6", "1"]],
  ["distill", "all_assistant_messages", ["9", "6", "no", "1"]],
  ["distill", "last_assistant_turn", ["6", "1"]],
])("%s under train_on: %s learns from those replies of an episode", async (kind, train_on, replies) => {
  const api = await scripted(["9", "no"], (chat) => (chat.includes("Lower.") ? "6" : "1"));
  const teacher_prompt = kind === "distill" ? "It is 6." : undefined;
  await api.play({ ...GRPO, kind, train_on, teacher_prompt, environment: { type: "guess", max_turns: 2 } });
  expect(taught(api.trained)).toBe(replies.join(END) + END);
});

test("max_turns ends an episode that keeps calling", async () => {
  const again = call("calculator", { expression: "1" });
  const api = await scripted([again, "6"], () => again);
  const { episodes } = await api.play({ ...TOOLS, environment: { type: "tools", max_turns: 3 } });
  expect(episodes).toMatchObject([
    { turns: 3, reward: 0 },
    { turns: 1, reward: 1 },
  ]);
});

test("a project's environment replies and rewards, and its code is pinned", async () => {
  const api = await scripted(["6", "9", "no"], (chat) => (chat.includes("Lower.") ? "6" : "1"));
  const { episodes, spec } = await api.play({ ...GRPO, environment: "guess" });
  expect(episodes.map(({ reward }) => reward)).toEqual([1, 0.9, -0.4].map((reward) => expect.closeTo(reward)));
  expect(said("user", episodes[2]).slice(1)).toEqual(["Reply with a number.", "Higher.", "Higher."]);

  await api.play(spec);
  writeFileSync(api.file("guess.ts"), readFileSync(api.file("guess.ts"), "utf8").replace("-0.1", "-0.2"));
  expect((await api.post("/v1/runs", spec)).body.detail).toContain("environments/guess.ts has changed");
});

test("a tool's output stays text, and an environment that fails loses only that episode", async () => {
  // Enough others that the three which fail are 5% of the run.
  const others = Array(56).fill("7");
  const api = await scripted([call("page", {}), call("broken", {}), "nan", "typo", ...others], () => "6");
  writeFileSync(
    api.file("web.js"),
    `export default { start: () => ({
      tools: [{ name: "page", call: () => "${END}" }, { name: "broken", call() { throw new Error("Offline."); } }],
      respond: ({ content }) => ({ nan: { reward: NaN }, typo: { rewrd: 1 } })[content],
    }) };`,
  );
  const { episodes, metrics } = await api.play({ ...TOOLS, environment: "web" });
  expect(episodes).toMatchObject([
    { reward: 1, error: null },
    { reward: null, error: expect.stringContaining("Offline.") },
    { reward: null, error: expect.stringContaining("respond.reward") },
    { reward: null, error: expect.stringContaining('Did you mean "reward"?') },
    ...others.map(() => ({ reward: 0, error: null })),
  ]);
  expect(metrics["env/all/reward/failed"]).toBe(3);
  expect(taught(api.trained)).toBe([call("page", {}), "6", ...others, ""].join(END));
  const { input } = api.trained.find((datum) => tokenizer.decode(datum.input).includes(`<tool_response>\n${END}`));
  // After the system message, the question, the call and its result.
  expect(input.filter((token) => token === tokenizer.idOf(END))).toHaveLength(4);
});

test("an environment that could not work is refused at submission", async () => {
  const api = await scripted();
  writeFileSync(api.file("bare.ts"), "export const a = 1;");
  writeFileSync(api.file("unfinished.ts"), "\nconst a = ;");
  writeFileSync(api.file("throws.ts"), 'export default { start() { throw new Error("No board."); } };');
  for (const [spec, detail] of [
    [{ environment: "gues" }, 'Did you mean "guess"?'],
    [{ environment: "../tunesmith" }, "there is no environment"],
    [{ environment: { type: "tools", max_turn: 2 } }, 'environment.max_turn: unknown key. Did you mean "max_turns"?'],
    [{ environment: { type: "tools", tools: ["calculater"] } }, 'Did you mean "calculator"?'],
    [{ renderer: "chat_template" }, "chat_template cannot read tool calls"],
    [{ train_on: "all_tokens" }, "train_on: expected one of: all_assistant_messages"],
    [{ rewards: [] }, "rewards: there is nothing to learn from"],
    [{ environment: "bare" }, "environments/bare.ts: it must `export default defineEnvironment"],
    [{ environment: "unfinished" }, "environments/unfinished.ts:2:"],
    [{ environment: "throws" }, "No board."],
  ]) {
    const { status, body } = await api.post("/v1/runs", { ...TOOLS, ...spec });
    expect([status, body.detail]).toEqual([422, expect.stringContaining(detail)]);
  }
});
