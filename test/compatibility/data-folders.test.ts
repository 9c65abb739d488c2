import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";
import { FIXTURES } from "./interfaces.ts";

const FOLDERS = join(FIXTURES, "data-folders");

test.for(readdirSync(FOLDERS))("a data folder of %s opens whole, serves its model and resumes", async (name) => {
  const { pages, chat, query, interrupted } = JSON.parse(readFileSync(join(FOLDERS, name, "answers.json"), "utf8"));
  const dataDir = scratchFolder();
  cpSync(join(FOLDERS, name, "data"), dataDir, { recursive: true });
  const api = await serve({ dataDir });

  for (const [path, page] of Object.entries(pages)) expect(await api.get(path), path).toMatchObject(page);
  const { choices } = (await api.post("/v1/chat/completions", chat.request)).body;
  expect(choices[0].message.content).toBe(chat.reply);
  const matches = (await api.post(query.path, query.request)).body.data;
  expect(matches.map(({ id }) => id)).toEqual(query.ids);

  expect(await api.finished(interrupted.id)).toMatchObject({ status: "succeeded" });
  const metrics = await api.list(interrupted.id, "metrics");
  expect(metrics.map(({ step }) => step)).toEqual([...Array(interrupted.steps).keys()]);
  // Their timings show that these steps were kept, and not taken again.
  expect(metrics.slice(0, interrupted.saved.length)).toEqual(interrupted.saved);
  // The first loss after the checkpoint shows its weights, and the second its optimizer's state.
  const losses = metrics.slice(interrupted.saved.length).map((step) => step.train_mean_nll);
  expect(losses.slice(0, 2)).toEqual(interrupted.nextLosses.map((loss) => expect.closeTo(loss, 3)));
});
