import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { extract } from "tar-stream";
import { expect, test, vi } from "vitest";
import { openArtifacts } from "../../../src/app/composition/file-stores.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { listed } from "../../../src/testing/contracts/artifact-store.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { tinkerClient } from "../../support/tinker-client.ts";
import { freshBucket, freshDatabase } from "../support/servers.ts";

const LORA = { rank: 4, alpha: 32, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };

async function inBucket() {
  const { endpoint, bucket, accessKey, secretKey } = await freshBucket();
  vi.stubEnv("AWS_ACCESS_KEY_ID", accessKey);
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", secretKey);
  return { type: "s3", endpoint, bucket, prefix: "team" };
}

/** A digest of each file in the model's two exports. */
async function exported(url: string) {
  const digests = {};
  for (const format of ["adapter", "merged"]) {
    const response = await fetch(`${url}/v1/export?model=e001-final&format=${format}`);
    const archive = extract();
    archive.end(Buffer.from(await response.arrayBuffer()));
    for await (const file of archive) {
      digests[`${format}/${file.header.name}`] = createHash("sha256")
        .update(await buffer(file))
        .digest("hex");
    }
  }
  return digests;
}

test.each([
  ["a bucket", inBucket],
  ["a shared folder", async () => ({ type: "folder", path: scratchFolder() })],
])("what one node leaves in %s, another serves, evaluates, analyses and exports", async (_, place) => {
  vi.stubEnv("DATABASE_URL", await freshDatabase());
  for (const [key, value] of Object.entries(await place()))
    vi.stubEnv(`TUNESMITH_ARTIFACTS__${key.toUpperCase()}`, value);
  const overrides = ["database.type=postgres"];
  const prompts = [{ text: "cat", correct: "m", incorrect: "w" }];
  const analysis = { kind: "analysis", model: "e001-final", prompts, ops: ["logit_diff"] };

  const first = await serve({ overrides });
  await first.upload("pets", PETS_CSV);
  expect((await first.run({ ...PETS_SFT, epochs: 15 })).result.model).toBe("e001-final");
  const analysed = (await first.run(analysis)).result;
  const report = await first.get("/v1/runs/a001/export");
  const files = await exported(first.url);
  expect(Object.keys(files)).toContain("merged/model.safetensors");
  const client = tinkerClient(first.url);
  const trainer = await client.openTrainer({ owner: "sdk", model: { source: "builtin/tiny" }, start: { lora: LORA } });
  const { samplerPath } = await trainer.save("one");
  const adapter = await client.adapterFiles(samplerPath);
  await client.close();
  await first.close();
  rmSync(first.dataDir, { recursive: true });

  const second = await serve({ overrides });
  const chat = { model: "e001-final", messages: [{ role: "user", content: "cow" }], temperature: 0, max_tokens: 8 };
  expect((await second.post("/v1/chat/completions", chat)).body.choices[0].message.content).toBe("moo");
  expect((await second.run({ ...PETS_EVAL, model: "e001-final" })).result.scores.exact.mean).toBe(1);
  expect(await exported(second.url)).toEqual(files);
  expect(await second.get("/v1/runs/a001/export")).toEqual({ ...report, operations: [report.operations[0]] });
  expect((await second.run(analysis)).result).toEqual(analysed);
  expect((await second.run({ ...PETS_SFT, base_model: "e001-final", max_steps: 1 })).status).toBe("succeeded");
  const later = tinkerClient(second.url);
  expect(await later.adapterFiles(samplerPath).finally(() => later.close())).toEqual(adapter);

  const store = await openArtifacts(loadConfig({ env: process.env, overrides }), scratchFolder());
  expect(Object.keys(await listed(store, "runs/e002"))).toContainEqual(
    expect.stringMatching(/adapter_model.safetensors$/),
  );
  await fetch(`${second.url}/v1/runs/e002`, { method: "DELETE" });
  expect(await listed(store, "runs/e002")).toEqual({});
});
