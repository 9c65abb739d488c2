import { readFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { PETS_CSV, PETS_SFT } from "../support/pets.ts";
import { serveBuilt } from "./support/built-service.ts";
import { openPage } from "./support/page.ts";

/** A run goes on until it is cancelled, so that no machine is too fast to see it live. */
const ENDLESS = 1000;

test("upload a CSV, train, watch the curve, evaluate, compare and chat", async () => {
  const service = await serveBuilt();
  const { page } = await openPage(service.url);
  const follow = (name: string) => page.getByRole("link", { name, exact: true }).click();
  const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
  const field = (label: string) => page.getByLabel(label, { exact: true });

  await page.goto("/");
  await follow("Upload a dataset");
  await page
    .getByLabel("Drop a file here")
    .setInputFiles({ name: "pets.csv", mimeType: "text/csv", buffer: Buffer.from(PETS_CSV) });
  await press("Upload");
  await page.getByRole("cell", { name: "meow" }).first().waitFor();
  await field("Input column").selectOption("animal");
  await field("Target column").selectOption("sound");

  await follow("Train on it");
  await field("base_model").fill("builtin/tiny");
  await field("epochs").fill(String(ENDLESS));
  await field("batch_size").fill("8");
  await field("learning_rate").fill("0.003");
  await page.getByText("More settings").click();
  await field("save_every").fill("60");
  await press("Start run");

  const first = await drawnLoss(page);
  await expect.poll(() => drawnLoss(page)).not.toBe(first);
  await page.getByRole("tab", { name: "Checkpoints" }).click();
  await page.getByRole("link", { name: "Evaluate e001-000060" }).waitFor();
  await press("Cancel");
  await page.getByText("cancelled", { exact: true }).waitFor();

  for (const model of ["builtin/tiny", "e001-000060"]) {
    await follow("Evals");
    await follow("New eval");
    await field("model").fill(model);
    await field("dataset").fill("pets");
    await page.getByRole("combobox", { name: "columns.input" }).selectOption("animal");
    await page.getByRole("combobox", { name: "columns.target" }).selectOption("sound");
    await field("generation.max_tokens").fill("8");
    await press("Start run");
    await page.getByRole("heading", { name: `${model} on pets` }).waitFor();
    await page.getByRole("heading", { name: "Scores" }).waitFor();
  }

  await follow("Compare with…");
  await field("Baseline").selectOption("v001");
  await press("Compare");
  await page.getByRole("heading", { name: "v002 against v001" }).waitFor();
  const flips = page.getByRole("article");
  await expect.poll(() => flips.count()).toBe(24);
  expect(await flips.filter({ hasText: "Improved" }).count()).toBe(24);
  const [download] = await Promise.all([page.waitForEvent("download"), press("Markdown")]);
  expect(download.suggestedFilename()).toBe("v002-against-v001.md");
  expect(readFileSync(await download.path(), "utf8")).toContain("e001-000060");

  await follow("Playground");
  await field("Model A").fill("builtin/tiny");
  await field("Model B").fill("e001-000060");
  await field("Temperature").fill("0");
  await field("Max tokens").fill("8");
  await field("Message").fill("dog");
  await press("Send");
  await page.getByRole("article", { name: "Reply B" }).getByText("woof", { exact: true }).waitFor();
  const untrained = page.getByRole("article", { name: "Reply A" });
  await untrained.getByText("8 tokens").waitFor();
  expect(await untrained.textContent()).not.toContain("woof");
});

test("a live run's view carries on after the service is killed and started again", async () => {
  const service = await serveBuilt();
  const { page, faults } = await openPage(service.url);
  await service.upload("pets", PETS_CSV);
  await service.post("/v1/runs", { ...PETS_SFT, epochs: ENDLESS, save_every: 10 });
  const stepsShown = async () => Number(await page.getByRole("progressbar").getAttribute("value"));
  await page.goto("/#/runs/e001");
  await expect.poll(stepsShown).toBeGreaterThan(10);
  await drawnLoss(page);
  expect(faults).toEqual([]);

  await service.kill();
  const notice = page.getByText("Reconnecting");
  await notice.waitFor();
  const [steps, curve] = [await stepsShown(), await drawnLoss(page)];

  await service.restart();
  await notice.waitFor({ state: "hidden" });
  await expect.poll(stepsShown).toBeGreaterThan(steps);
  await expect.poll(() => drawnLoss(page)).not.toBe(curve);
  // Chromium logs each request that found no service. Nothing else is excused.
  const whileAway = faults.splice(0);
  expect(whileAway.filter((fault) => !/net::ERR_(CONNECTION_|EMPTY_RESPONSE)/.test(fault))).toEqual([]);
});

test("a chart shows the values under the pointer, zooms in and out, and hides a line", async () => {
  const service = await serveBuilt();
  const { page } = await openPage(service.url);
  await service.upload("pets", PETS_CSV);
  await service.run({ ...PETS_SFT, epochs: ENDLESS, max_steps: 11 });
  const { data: steps } = await service.get("/v1/runs/e001/metrics");
  await page.goto("/#/runs/e001");
  const whole = await drawnLoss(page);
  const chart = page.getByRole("figure", { name: "Loss" });
  const legend = chart.getByRole("button").first();
  const { x, y, width } = await chart.locator(".cursor").boundingBox();

  await page.mouse.move(x + 0.3 * width, y + 50);
  await chart.getByText("step: 3").waitFor();
  expect(await legend.textContent()).toBe(`e001: ${Number(steps[3].train_mean_nll.toPrecision(4))}`);

  await page.mouse.down();
  await page.mouse.move(x + 0.6 * width, y + 50);
  await page.mouse.up();
  await expect.poll(() => chart.locator('text[y="100%"]').allTextContents()).toEqual(["3", "4", "5", "6"]);
  await chart.locator(".cursor").dblclick();
  await expect.poll(() => drawnLoss(page)).toBe(whole);

  await legend.click();
  await expect.poll(() => chart.locator(".lines path").count()).toBe(0);
});

/** Waits for the loss chart to have a point, and returns the path of its first line. */
function drawnLoss(page: Page) {
  return page.getByRole("img", { name: /^Loss/ }).locator('.lines path[d^="M"]').first().getAttribute("d");
}
