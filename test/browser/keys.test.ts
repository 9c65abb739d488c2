import { expect, test } from "vitest";
import { PETS_CSV, PETS_EVAL } from "../support/pets.ts";
import { serveBuilt } from "./support/built-service.ts";
import { accessibilityFaults, openPage } from "./support/page.ts";

test("the page asks for a key, says when it is read-only, and asks again once it is revoked", async () => {
  const service = await serveBuilt();
  await service.upload("pets", PETS_CSV);
  await service.run({ ...PETS_EVAL, limit: 2 });
  const full = (await service.post("/v1/keys", { name: "ann" })).body;
  const asAnn = { "x-api-key": full.key };
  const readOnly = (await service.post("/v1/keys", { name: "wall", access: "read" }, asAnn)).body;
  const { page, faults } = await openPage(service.url);
  const click = (name: string) => page.getByRole("button", { name, exact: true }).click();
  async function enter(key: string) {
    await page.getByLabel("API key").fill(key);
    await click("Continue");
  }

  await page.goto("/#/runs/v001");
  await enter("tml-wrong");
  await page.getByText("That key is wrong").waitFor();
  await enter(readOnly.key);
  await page.getByRole("note").getByText("“wall” is read-only").waitFor();
  await click("Archive");
  await page.getByRole("alert").getByText("This key is read-only").waitFor();
  expect(await accessibilityFaults(page)).toEqual([]);

  await click("Use another key");
  await enter(full.key);
  await click("Archive");
  await page.getByRole("button", { name: "Restore" }).waitFor();
  expect(await page.getByRole("note").count()).toBe(0);

  await service.post(`/v1/keys/${full.id}/revoke`, undefined, asAnn);
  await click("Restore");
  await page.getByLabel("API key").waitFor();
  expect(faults.splice(0).filter((fault) => !/status of 40[13]/.test(fault))).toEqual([]);
});
