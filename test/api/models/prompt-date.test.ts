import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Models } from "../../../src/app/models/models.ts";
import { modelOf } from "../../../src/app/runs/run-context.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { tinyFolder } from "../../support/tiny-folder.ts";

const HARMONY = ["start", "channel", "message", "end", "return", "call", "constrain"].map((name) => `<|${name}|>`);
const DATED_TEMPLATE =
  "{{ strftime_now('%Y-%m-%d') }}{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}" +
  "{% if add_generation_prompt %}<|im_start|>{% endif %}";
const EVAL = { ...PETS_EVAL, model: "dated", limit: 1, generation: { max_tokens: 1 } };

async function setUp(renderer) {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(2031, 4, 6, 23, 50), shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const models = { dated: { model: tinyFolder(HARMONY, { "chat_template.jinja": DATED_TEMPLATE }), renderer } };
  const configFile = join(scratchFolder({ "tunesmith.yaml": JSON.stringify({ models }) }), "tunesmith.yaml");
  let container;
  const api = await serve({ configFile, rebind: (made) => (container = made) });
  await api.upload("pets", PETS_CSV);
  const store = container.get(TOKENS.runStore);

  /** The date in a prompt of the run, with its model loaded as an attempt loads it. */
  async function dateIn(id, name = "dated") {
    const { renderer, profile } = await container.get(Models).load(await modelOf(store, id, name));
    const prompt = profile.tokenizer.decode(renderer.generationPrompt([{ role: "user", content: "cat" }]));
    return /\d{4}-\d\d-\d\d/.exec(prompt)?.[0];
  }
  return { api, store, dateIn, passMidnight: () => vi.setSystemTime(new Date(2031, 4, 7, 0, 10)) };
}

test.each(["gpt_oss_low_reasoning", "chat_template"])("an eval keeps its date after midnight (%s)", async (name) => {
  const { api, dateIn, passMidnight } = await setUp(name);
  const first = await api.run(EVAL);
  passMidnight();
  const runs = [first, await api.run(EVAL), await api.run({ ...EVAL, prompt_date: "2020-02-29" })];
  const dates = ["2031-05-06", "2031-05-07", "2020-02-29"];
  expect(runs.map(({ spec }) => spec.prompt_date)).toEqual(dates);
  expect(await Promise.all(runs.map(({ id }) => dateIn(id)))).toEqual(dates);
});

test("a training run keeps its date after midnight, and so does the run that extends it", async () => {
  const { api, dateIn, passMidnight } = await setUp("gpt_oss_low_reasoning");
  const spec = { ...PETS_SFT, base_model: "dated", batch_size: 1, epochs: 1, max_steps: 1 };
  const first = await api.run(spec);
  passMidnight();
  const runs = [first, await api.run({ ...spec, extends: first.id, max_steps: 2 }), await api.run(spec)];
  const dates = ["2031-05-06", "2031-05-06", "2031-05-07"];
  expect(runs.map(({ spec }) => spec.prompt_date)).toEqual(dates);
  expect(await Promise.all(runs.map(({ id }) => dateIn(id)))).toEqual(dates);
});

test("a run that was stored without a date uses the day on which it was created", async () => {
  const { api, store, dateIn, passMidnight } = await setUp("gpt_oss_low_reasoning");
  const { id, spec } = await api.run(EVAL);
  const { promptDate: _, ...dated } = (await store.models(id)).dated;
  const older = await store.create({
    idPrefix: "v",
    spec: { ...spec, prompt_date: undefined },
    models: { dated },
    warnings: [],
  });
  passMidnight();
  expect(await dateIn(older.id)).toBe("2031-05-06");
});

test("a format that states no date stores none, and keeps its cached replies from day to day", async () => {
  const { api, passMidnight } = await setUp("chat_template");
  const spec = { ...EVAL, model: "builtin/tiny" };
  expect((await api.run(spec)).spec).not.toHaveProperty("prompt_date");
  passMidnight();
  expect(await api.list((await api.run(spec)).id, "samples")).toMatchObject([{ cached: true }]);
  expect((await api.post("/v1/runs", { ...EVAL, prompt_date: "2031-02-30" })).body.detail).toMatch(/^prompt_date: /);
});
