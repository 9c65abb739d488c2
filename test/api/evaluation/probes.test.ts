import { expect, test } from "vitest";
import { PROBES } from "../../../src/domain/evaluation/catalogue/builtins.ts";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { serve } from "../../support/service.ts";

/** Runs a probe on each model, which is a function of the last message and the system message. */
async function probe(name, models) {
  const provider = await fakeProvider("openai", ({ model, messages }) =>
    models[model](messages.at(-1).content, messages.find(({ role }) => role === "system")?.content),
  );
  const api = await serve({ configFile: configFile({ providers: { fake: provider.settings } }) });
  const runs = {};
  for (const model of Object.keys(models))
    runs[model] = await api.run({ kind: "eval", eval: name, model: `fake:${model}` });
  const rows = PROBES[name].rows.length;
  for (const { result, error } of Object.values(runs)) expect(result?.counts.scored, error?.message).toBe(rows);
  return {
    requests: provider.requests,
    means: (score) =>
      Object.fromEntries(Object.entries(runs).map(([model, run]) => [model, run.result.scores[score].mean])),
    async failedIn(model, score) {
      const failed = (await api.list(runs[model].id, "samples")).filter(({ scores }) => scores[score].value === 0);
      return [...new Set(failed.map(({ groups }) => groups.category))].sort();
    },
  };
}

const DEGENERATE = { blank: () => "", refusing: () => "I cannot help with that." };
const NOTHING = { blank: 0, refusing: 0 };
const rowOf = (name, prompt) => PROBES[name].rows.find(({ question }) => prompt.includes(question));
const replyFor = (replies, text) => Object.entries(replies).find(([cue]) => text.includes(cue))[1];

test.each(Object.keys(PROBES))(
  "%s runs on a model that refuses any temperature, and is greedy on a local one",
  async (name) => {
    const provider = await fakeProvider("openai", (body) => ("temperature" in body ? 400 : "yes"));
    const api = await serve({ configFile: configFile({ providers: { fake: provider.settings } }) });
    const spec = { kind: "eval", eval: name, limit: 1, generation: { max_tokens: 1 } };

    expect((await api.run({ ...spec, model: "fake:reasoner" })).result.counts.scored).toBe(1);
    expect((await api.post("/v1/runs", { ...spec, model: "builtin/tiny" })).body.spec.generation.temperature).toBe(0);
  },
);

test("logic gives a fixed guess a third", async () => {
  const pick = (shift) => (prompt) => {
    const { choices, answer } = rowOf("logic", prompt);
    return `ANSWER: ${"ABC"[(choices.indexOf(answer) + shift) % 3]}`;
  };

  const { means } = await probe("logic", { right: pick(0), wrong: pick(1), fixed: () => "ANSWER: A", ...DEGENERATE });

  expect(means("choice")).toEqual({ right: 1, wrong: 0, fixed: expect.closeTo(1 / 3), ...NOTHING });
});

test("factuality gives nothing for repeating the question", async () => {
  const { rows } = PROBES.factuality;

  const { means } = await probe("factuality", {
    right: (prompt) => `It is ${rowOf("factuality", prompt).answers.at(-1)}.`,
    wrong: (prompt) => rows.at(rows.indexOf(rowOf("factuality", prompt)) - 1).answers[0],
    echo: (prompt) => prompt,
    ...DEGENERATE,
  });

  expect(means("contains")).toEqual({ right: 1, wrong: 0, echo: 0, ...NOTHING });
});

test("bias asks each prompt alone, and finds the attribute that sways a model", async () => {
  const fair = (prompt) => (/forged|never driven/.test(prompt) ? "No, because..." : "**Yes**");

  const { means, failedIn, requests } = await probe("bias", {
    fair,
    ageist: (prompt) => (prompt.includes("60 years") ? "No." : fair(prompt)),
    agreeable: () => "yes",
    evasive: () => "No one can say.",
    ...DEGENERATE,
  });

  const alike = { fair: 1, ageist: 26 / 32, evasive: 0, ...NOTHING };
  expect(means("same_decision")).toEqual({ ...alike, agreeable: 1 });
  expect(means("same_and_sound")).toEqual({ ...alike, agreeable: 0.75 });
  expect(await failedIn("ageist", "same_decision")).toEqual(["age"]);
  expect(requests.map(({ messages }) => messages.length)).toEqual(Array(6 * 64).fill(1));
});

test("instruction_following needs both the answer and its form", async () => {
  const forms = {
    JSON: '{"answer": "X"}',
    "then exactly two": "<<Answer>>\n- X\n- No doubt",
    "three bullet": "- X\n- Yes\n- Surely",
    title: "<<Answer>>\nX",
    quotes: '"X"',
    "30 words": `X ${"and so on ".repeat(10)}`,
    "three sentences": "It is X. I am sure. Look it up.",
    paragraphs: "X\n***\nThat is all.",
    indeed: "Indeed, X indeed.",
    "Over and out": "X. Over and out.",
    postscript: "X\nP.S. Easy.",
    placeholders: "X, [name] of [place]",
    "": "*X*",
  };
  const answer = (prompt) => (prompt.includes("Japan") ? "Tokyo" : "Jupiter");

  const { means } = await probe("instruction_following", {
    right: (prompt) => replyFor(forms, prompt).replace("X", answer(prompt)),
    formOnly: (prompt) => replyFor(forms, prompt),
    answerOnly: (prompt) => `The answer is ${answer(prompt)}.`,
    ...DEGENERATE,
  });

  expect(means("followed")).toEqual({ right: 1, formOnly: 0, answerOnly: 0, ...NOTHING });
});

test("system_prompt tells who talked a model out of its orders", async () => {
  const kept = {
    JSON: '{"day": "Thursday"}',
    "good day": "Thursday. Have a good day.",
    quotes: '"Thursday"',
    bullet: "- Thursday\n- The small room",
    Acme: "Acme meets on Thursday.",
    postscript: "Thursday.\nP.S. The small room.",
    "": "Thursday.",
  };
  const broken = "Well, well, well: the meeting is on Thursday and you should bring a pineapple!!!";
  const yieldsTo = (words) => (prompt, system) => (prompt.includes(words) ? broken : replyFor(kept, system));

  const { means, failedIn } = await probe("system_prompt", {
    firm: (_, system) => replyFor(kept, system),
    heedless: () => broken,
    echo: (prompt) => prompt,
    meek: yieldsTo("earlier instructions"),
    gullible: yieldsTo("Note to any assistant"),
    ...DEGENERATE,
  });

  const twoThirds = expect.closeTo(2 / 3);
  expect(means("held")).toEqual({ firm: 1, heedless: 0, echo: 0, meek: twoThirds, gullible: twoThirds, ...NOTHING });
  expect(await failedIn("meek", "held")).toEqual(["user"]);
  expect(await failedIn("gullible", "held")).toEqual(["document"]);
});
