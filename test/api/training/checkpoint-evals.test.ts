import { expect, test } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const TASK = { dataset: "pets", columns: PETS_SFT.columns, generation: { max_tokens: 2 }, limit: 2 };
const SPEC = { ...PETS_SFT, save_every: 1, evals: [TASK] };

test("a bad eval is refused with the training spec", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  const { status, body } = await api.post("/v1/runs", { ...SPEC, evals: [{ ...TASK, columns: { input: "anmal" } }] });
  expect([status, body.detail]).toEqual([422, expect.stringMatching(/^evals\[0\]: columns\.input: .*animal/)]);
  expect((await api.get("/v1/runs")).data).toEqual([]);
});

test("each checkpoint is evaluated once, on one slot, though the server stops between a save and its eval", async () => {
  const overrides = ["runs.concurrency=1"];
  let stop: () => void;
  const stopping = new Promise<void>((resolve) => {
    stop = resolve;
  });
  const loseLaterEvals = (container) => {
    const store = container.get(TOKENS.runStore);
    const queue = container.get(TOKENS.queue);
    const powerCut = new Error("Power cut.");
    const withinQueueLimit = store.withinQueueLimit.bind(store);
    store.withinQueueLimit = async (limit, change) => {
      try {
        return await withinQueueLimit(limit, (tx) =>
          change({
            requeue: tx.requeue.bind(tx),
            create: (run) => (run.spec.model === "e001-000002" ? Promise.reject(powerCut) : tx.create(run)),
          }),
        );
      } catch (error) {
        if (error === powerCut) {
          await queue.cancel("e001");
          void queue.close();
          stop();
        }
        throw error;
      }
    };
  };
  const first = await serve({ overrides, rebind: loseLaterEvals });
  const { version } = (await first.upload("pets", PETS_CSV)).body;
  await first.post("/v1/runs", { ...SPEC, epochs: 2, max_steps: 4 });
  await stopping;
  await first.upload("pets", "animal,sound\nfox,?\n");
  await first.close();

  // As under the CLI's private server, only the run that is named is resumed.
  const api = await serve({ overrides, dataDir: first.dataDir, resume: false });
  await api.post("/v1/runs/e001/resume");
  expect((await api.finished("e001")).status).toBe("succeeded");
  for (const { run } of await api.list("e001", "evals")) await api.finished(run);

  const scored = { eval: "pets", status: "succeeded", scores: { exact: { n: 2 } } };
  expect(await api.list("e001", "evals")).toMatchObject([1, 2, 3, 4].map((step) => ({ step, ...scored })));
  const runs = (await api.get("/v1/runs?kind=eval")).data;
  expect(runs.map(({ spec }) => spec.dataset)).toEqual(Array(4).fill(`pets@${version}`));
});
