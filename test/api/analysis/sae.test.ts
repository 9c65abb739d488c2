import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const TINY = { kind: "analysis", model: "builtin/tiny" };
const TEXTS = Array.from({ length: 20 }, (_, i) => `${i} + ${i * 7} = ${i * 8}.`);
const QUESTION = [{ text: "1 + 1 = ", correct: "2", incorrect: "3" }];
const SMALL = { type: "train_sae", latents: 32, k: 4, steps: 40, batch_size: 32, learning_rate: 0.03 };

test("an SAE is trained, downloaded, loaded from a folder, and its latents are shown and scored", async () => {
  const saved = scratchFolder();
  const api = await serve({ overrides: [`folders.mine=${saved}`] });
  const refusal = async (op) => (await api.post("/v1/runs", { ...TINY, prompts: TEXTS, ops: [op] })).body.detail;
  expect(await refusal({ type: "sae_latents", folder: "mine" })).toContain("cfg.json");
  expect(await refusal({ type: "sae_latents", folder: saved })).toContain("there is no folder");
  expect(await refusal("sae_latents")).toContain("train_sae");
  expect(await refusal("train_sae")).toContain("`hook` or `every_mlp: true`");

  const ops = [{ ...SMALL, hook: "blocks.0.attn.hook_z" }, "sae_latents"];
  const { id, result, error } = await api.run({ ...TINY, prompts: TEXTS, ops });
  expect(error).toBeNull();
  expect(result.train_sae.l0).toBeCloseTo(4, 0);
  expect(result.train_sae.explained_variance).toBeGreaterThan(0.3);
  expect(result.train_sae.train_tokens + result.train_sae.dictionaries[0].tokens).toBe(result.sae_latents.tokens);

  const path = `/v1/runs/${id}/operations`;
  const { data, figures } = await api.get(`${path}/sae_latents`);
  const [peak] = data.live[0].examples;
  expect(figures[1].rows[0].tokens[peak.position]).toEqual({ text: peak.token, value: expect.closeTo(peak.value, 4) });

  const config = await api.get(`${path}/train_sae/files/cfg.json`);
  config.metadata.neuronpedia_id = "tiny/0-att";
  writeFileSync(join(saved, "cfg.json"), JSON.stringify(config));
  const weights = await fetch(`${api.url}${path}/train_sae/files/sae_weights.safetensors`);
  writeFileSync(join(saved, "sae_weights.safetensors"), Buffer.from(await weights.arrayBuffer()));
  const both = [
    { type: "latent_attribution", name: "trained", from: `${id}/train_sae` },
    { type: "latent_attribution", name: "loaded", folder: "mine" },
    "logit_diff",
  ];
  const { trained, loaded, logit_diff } = (await api.run({ ...TINY, prompts: QUESTION, ops: both })).result;
  expect(loaded).toMatchObject(trained);
  expect(loaded.top[0].neuronpedia).toBe(`https://www.neuronpedia.org/tiny/0-att/${loaded.top[0].latent}`);
  expect(trained.logit_diff).toBeCloseTo(logit_diff.mean, 4);
  expect(trained.top[0].gradient / trained.top[0].ablation).toBeCloseTo(1, 0);

  const transcode = [
    { ...SMALL, every_mlp: true },
    { type: "sae_latents", layer: 1 },
  ];
  const set = (await api.run({ ...TINY, prompts: TEXTS, ops: transcode })).result;
  expect(set.train_sae.dictionaries).toMatchObject([0, 1].map((i) => ({ output_hook: `blocks.${i}.hook_mlp_out` })));
  expect(set.sae_latents.hook).toBe("blocks.1.ln2.hook_normalized");
  const misspelt = await api.run({ ...TINY, prompts: TEXTS, ops: [{ ...SMALL, hook: "blocks.0.hook_resid_pos" }] });
  expect(misspelt.error.message).toContain("blocks.0.hook_resid_post");
});
