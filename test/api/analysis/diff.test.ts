import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { project } from "../../adapters/cli/run-cli.ts";
import { PETS_CSV, PETS_DPO, PETS_SFT, PREFERENCES_CSV } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const TINY = "builtin/tiny";
const spec = (base, model, more = {}) => ({
  kind: "analysis",
  model,
  limit: 4,
  ops: [{ type: "diff", base }],
  ...more,
});

test("a checkpoint is diffed on its own rows, against its base, another checkpoint and itself", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, epochs: 3, save_every: 6 });
  const diff = async (...args) => {
    const { id, result, error } = await api.run(spec(...args));
    expect(error).toBeNull();
    return { ...result.diff, stored: await api.get(`/v1/runs/${id}/operations/diff`) };
  };

  const learned = await diff(TINY, "e001-final");
  expect(learned).toMatchObject({ identical: false, dataset: expect.stringMatching(/^pets@/), data: { texts: 4 } });
  expect(learned.data.nll.after).toBeLessThan(learned.data.nll.before);
  expect(learned.unrelated.texts).toBe(6);
  const { data, modules } = learned.stored.data;
  expect(data.examples[0].text).toMatch(/cat.*meow|dog.*woof|cow.*moo|bee.*buzz/s);
  expect(modules).toHaveLength(14);
  expect([...modules, ...data.layers].every(({ relative }) => relative > 0)).toBe(true);

  const late = await diff("e001-000006", "e001-final");
  expect(late.data.kl).toBeGreaterThan(0);
  expect(late.data.kl).toBeLessThan(learned.data.kl);

  const same = await diff("e001-final", "e001-final");
  expect(same).toMatchObject({ identical: true, data: { kl: 0, flipped: 0 }, unrelated: { kl: 0, flipped: 0 } });
  expect(same.stored.data.modules.map(({ relative }) => relative)).toEqual(Array(14).fill(0));
  expect(same.stored.data.data.layers).toEqual(Array(2).fill({ relative: 0, favours: [] }));

  await api.upload("other", "question,answer\nWhy?,Because\n");
  const refusal = async (request) => (await api.post("/v1/runs", request)).body.detail;
  expect(await refusal(spec(TINY, "e001-final", { dataset: "other" }))).toContain('no column "animal"');
  expect(await refusal(spec(TINY, "e001-final", { ops: [{ type: "diff", base: TINY, max_length: 3 }] }))).toContain(
    "nothing to predict within max_length",
  );
});

test("a preference is read on its chosen side, and a spec's own prompts replace the rows", async () => {
  const api = await serve();
  await api.upload("preferences", PREFERENCES_CSV);
  await api.run({ ...PETS_DPO, max_steps: 1 });
  const texts = async (more) => {
    const { id } = await api.run(spec(TINY, "e001-final", more));
    return (await api.get(`/v1/runs/${id}/operations/diff`)).data.data.examples.map(({ text }) => text);
  };
  expect(await texts()).toEqual(Array(4).fill(expect.stringMatching(/cat.*meow|dog.*woof|cow.*moo|bee.*buzz/s)));
  expect(await texts({ prompts: ["A cat says"] })).toEqual(["A cat says"]);
});

test("the command reports no difference between a model and itself", async () => {
  const { run, path } = project();
  const { code, stdout } = await run("diff", TINY, TINY, "--html", path("diff.html"));
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/^No difference: on all 6 texts/) });
  const page = readFileSync(path("diff.html"), "utf8");
  expect(page).toContain("No difference");
  expect(page).not.toContain("NaN");
});
