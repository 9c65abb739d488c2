import { describe, expect, it } from "vitest";
import { exampleSettingsSchema, examplesOfRow } from "../../../../src/domain/data/datasets/examples.ts";
import { isTemplateRenderer } from "../../../../src/domain/models/renderers/jinja/template-switches.ts";
import { createRenderer, rendererNameSchema } from "../../../../src/domain/models/renderers/renderers.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";
import { dpoSpecSchema } from "../../../../src/domain/training/dpo-spec.ts";
import { renderPair } from "../../../../src/domain/training/pair-data.ts";
import { realModel } from "../../../support/real-models.ts";
import { asCsvRow, DIALECTS } from "../../../support/row-shapes.ts";
import { CHATML, toyModel } from "../../../support/toy-model.ts";

const CHATS_PER_DIALECT = 12;
const FAMILIES = { llama3: "llama3", qwen3: "qwen3", deepseekv3: "deepseek_v3", kimi: "kimi", gpt: "gptoss" };
const MODES = ["all_assistant_messages", "all_messages", "all_tokens"];

function modelOf(renderer) {
  const family = FAMILIES[renderer.split("_")[0]];
  return family ? realModel(family) : toyModel(CHATML);
}

/** Every text in it is a word that occurs nowhere else, so that it can be looked for among the tokens. */
function randomChat(has, random) {
  let count = 0;
  const word = (kind) => `${kind}${["x", "é", "北"][count % 3]}${++count}z`;
  const may = (feature) => has.includes(feature) && random.random() < 0.5;
  const tools = may("calls") ? [`find${++count}z`, `spare${++count}z`] : [];
  const call = (last) => ({ name: tools[0], city: word("city") + last, result: word("result") });
  const turn = (isLast) => ({
    user: `${word("ask")}\n\n${word("about")}`,
    calls: tools.length > 0 && may("calls") ? [call("a"), ...(may("parallel") ? [call("b")] : [])] : [],
    reply: word("reply"),
    skip: !isLast && may("marks"),
  });
  return {
    system: random.random() < 0.5 ? word("system") : undefined,
    tools,
    turns: [...(may("turns") ? [turn(false), turn(false)] : []), turn(true)],
    rejected: has.includes("rejected") ? word("worse") : undefined,
  };
}

const promptWords = ({ system, tools, turns }) =>
  [system ?? [], tools, turns.map(({ user }) => user.split("\n\n"))].flat(2);
const callWords = ({ turns }) => turns.flatMap(({ calls }) => calls.flatMap(({ city, result }) => [city, result]));
const missingFrom = (text, words) => words.filter((word) => !text.includes(word));

const NAMES = rendererNameSchema.options.filter((name) => name === "chat_template" || !isTemplateRenderer(name));

describe.each(NAMES)("under %s", (name) => {
  it("every part of a row of any shape reaches the tokens, or the row is refused with the renderer to use", () => {
    const model = modelOf(name);
    const renderer = createRenderer(name, model);
    const textOf = (tokens, weights?) => model.tokenizer.decode(tokens.filter((_, i) => !weights || weights[i] > 0));
    const random = new Pcg64(NAMES.indexOf(name));
    for (const [dialect, { has, write }] of Object.entries(DIALECTS)) {
      for (let trial = 0; trial < CHATS_PER_DIALECT; trial++) {
        const chat = randomChat(has, random);
        const row = { line: 1, values: trial % 2 ? asCsvRow(write(chat)) : JSON.parse(JSON.stringify(write(chat))) };
        const settings = exampleSettingsSchema.parse({ train_on: MODES[trial % 3] });
        const where = `${dialect}, ${settings.train_on}: ${JSON.stringify(row.values)}`;
        let example;
        try {
          [example] = examplesOfRow(row, settings, renderer);
        } catch (error) {
          expect([where, chat.tools.length > 0, error.code]).toEqual([where, true, "invalid_data"]);
          expect(error.message, where).toMatch(/renderer/);
          continue;
        }
        const [whole, trained] = [textOf(example.tokens), textOf(example.tokens, example.weights)];
        const replies = (skip) => chat.turns.filter((turn) => turn.skip === skip).map(({ reply }) => reply);
        const cities = chat.turns.flatMap(({ calls }) => calls.map(({ city }) => city));
        expect(missingFrom(whole, [promptWords(chat), callWords(chat), replies(true)].flat()), where).toEqual([]);
        expect(missingFrom(trained, [...replies(false), ...cities]), where).toEqual([]);
        expect(missingFrom(trained, replies(true)), where).toEqual(replies(true));
        if (!chat.rejected) continue;

        expect(whole, where).not.toContain(chat.rejected);
        const spec = dpoSpecSchema.parse({ kind: "dpo", base_model: "m", dataset: "d" });
        const { chosen, rejected } = renderPair({ renderer }, row, spec).pair;
        expect(textOf(chosen.targets, chosen.weights), where).toContain(chat.turns.at(-1).reply);
        expect(textOf(rejected.targets, rejected.weights), where).toContain(chat.rejected);
        expect(missingFrom(textOf(rejected.input), promptWords(chat)), where).toEqual([]);
      }
    }
  });
});
