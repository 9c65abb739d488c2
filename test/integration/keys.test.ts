import { expect, onTestFinished, test, vi } from "vitest";
import { PETS_CSV, PETS_EVAL } from "../support/pets.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";
import { freshDatabase } from "./support/servers.ts";

async function twoNodes(...settings) {
  vi.stubEnv("DATABASE_URL", await freshDatabase());
  onTestFinished(() => void vi.unstubAllEnvs());
  const shared = ["database.type=postgres", "artifacts.type=folder", `artifacts.path=${scratchFolder()}`];
  const options = { worker: false, overrides: [...shared, ...settings] };
  return [await serve(options), await serve(options)];
}

test("a key made on one node works on another at once, and soon stops once it is revoked", async () => {
  const [one, other] = await twoNodes("server.allowed_hosts=tune.example");
  const status = async (key) => (await other.call("/v1/runs", { headers: { "x-api-key": key } })).status;
  expect(await status("any")).toBe(401);
  const owner = { "x-api-key": one.key };
  const { id, key } = (await one.post("/v1/keys", { name: "ann" }, owner)).body;
  expect([await status(key), await status(one.key)]).toEqual([200, 401]);

  await one.post(`/v1/keys/${id}/revoke`, undefined, owner);
  await expect.poll(() => status(key), { timeout: 10_000 }).toBe(401);
  expect(await status("any")).toBe(401);
});

test("nodes that race fill the queue exactly", async () => {
  const nodes = await twoNodes("runs.max_queued=5");
  await nodes[0].upload("pets", PETS_CSV);
  const answers = await Promise.all(Array.from({ length: 30 }, (_, i) => nodes[i % 2].post("/v1/runs", PETS_EVAL)));
  expect(answers.map(({ status }) => status).sort()).toEqual([...Array(5).fill(202), ...Array(25).fill(429)]);
  expect((await nodes[1].get("/v1/runs")).data).toHaveLength(5);
});
