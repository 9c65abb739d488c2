import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { teacher } from "../support/teacher.ts";
import { jsonl, QUICK_TUNE, tickets } from "../support/tuning.ts";
import { serveBuilt } from "./support/built-service.ts";
import { accessibilityFaults, openPage } from "./support/page.ts";

const markupIn = (place: string) => `"><img data-injected src=x onerror=alert(1)><script>alert("${place}")</script>`;
const [ROW, COLUMN, REPLY, NOTE] = ["row", "column", "reply", "note"].map(markupIn);

/** Each view, with the users' and models' text that it must show letter for letter, in one of its tabs. */
const VIEWS = {
  "/": [NOTE],
  "/runs/e001": [NOTE],
  "/?runs=e001,e002": [],
  "/runs/e002": [ROW],
  "/runs/p001": [REPLY],
  "/runs/t001": [],
  "/new": [],
  "/datasets": [COLUMN],
  "/datasets/quiz": [ROW, COLUMN],
  "/datasets/answers?row=0": [REPLY],
  "/evals": [],
  "/evals/v001": [ROW, REPLY],
  "/compare": [],
  "/compare?baseline=v001&candidate=v002": [ROW, REPLY],
  "/leaderboards/b001": [NOTE],
  "/analysis": [],
  "/analysis/a001": [],
  "/analysis/a002": [],
  "/nowhere": [],
};

test("every view shows markup as text, and has no serious fault of accessibility", async () => {
  const { overrides } = await teacher(({ max_tokens }) => (max_tokens === 1 ? "yes" : REPLY));
  const service = await serveBuilt(overrides);
  const { page } = await openPage(service.url);

  async function inspect(view: string) {
    await page.getByRole("heading", { level: 1 }).waitFor();
    await expect.poll(() => page.getByText("Loading…").count()).toBe(0);
    expect.soft(await page.getByRole("alert").allTextContents(), view).toEqual([]);
    expect.soft(await page.locator("[data-injected], main script").count(), view).toBe(0);
    expect.soft(await accessibilityFaults(page), view).toEqual([]);
    return page.getByRole("main").textContent();
  }

  await page.goto("/");
  await inspect("the empty service");
  await fillWithRuns(service);

  await page.goto("/#/playground?a=teacher");
  await page.getByLabel("Message").fill(ROW);
  await page.getByRole("button", { name: "Send" }).click();
  await page.getByRole("article").getByText(REPLY).waitFor();
  expect(await inspect("/playground")).toContain(ROW);

  for (const [path, texts] of Object.entries(VIEWS)) {
    await visit(page, path);
    let shown = await inspect(path);
    for (const name of await page.getByRole("tab", { selected: false }).allTextContents()) {
      await page.getByRole("tab", { name, exact: true }).click();
      await page.getByRole("tabpanel", { name, exact: true }).waitFor();
      shown += await inspect(`${path}, ${name}`);
    }
    for (const text of texts) expect.soft(shown, path).toContain(text);
  }
});

test("the policy stops inline script and style, and allows nothing from elsewhere", async () => {
  const service = await serveBuilt();
  const { page, faults } = await openPage(service.url);
  const policy = (await (await page.goto("/"))?.headerValue("content-security-policy")) ?? "";
  const directives = policy.split("; ");
  expect(directives).toEqual(
    expect.arrayContaining(["default-src 'none'", "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'"]),
  );
  expect(new Set(directives.flatMap((each) => each.split(" ").slice(1)))).toEqual(new Set(["'none'", "'self'"]));
  await page.getByRole("button", { name: "Run the demo" }).waitFor();
  expect(faults).toEqual([]);

  await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }));
    document.body.insertAdjacentHTML("beforeend", '<p style="color: red"></p>');
  });
  await expect
    .poll(() => faults)
    .toEqual(
      expect.arrayContaining([expect.stringMatching(/^CSP: script-src/), expect.stringMatching(/^CSP: style-src/)]),
    );
  expect(await page.evaluate("window.ran")).toBeUndefined();
  faults.length = 0;
});

/** Waits for the last view to go, so that it is not taken for the next. */
async function visit(page: Page, path: string) {
  const heading = await page.getByRole("heading", { level: 1 }).elementHandle();
  await page.goto(`/#${path}`);
  await heading?.waitForElementState("hidden");
}

async function fillWithRuns({ upload, post, get, run, finished }: Awaited<ReturnType<typeof serveBuilt>>) {
  const rows = [0, 1].map((n) => JSON.stringify({ question: `${ROW} ${n}`, answer: "yes", [COLUMN]: ROW }));
  await upload("quiz", rows.join("\n"));
  const data = { dataset: "quiz", columns: { input: "question", target: "answer" } };
  const training = { base_model: "builtin/tiny", ...data, batch_size: 1 };
  const generate = { type: "generate", model: "teacher", prompt: "{{ question }}", as: "reply" };
  const prompts = [{ text: "<i>a", correct: "b", incorrect: "c", label: NOTE }];
  for (const spec of [
    { kind: "sft", ...training, note: NOTE },
    { kind: "grpo", ...training, rewards: ["contains"], group_size: 2, generation: { max_tokens: 2 } },
    { kind: "pipeline", source: { dataset: "quiz" }, steps: [generate], output: "answers" },
    { kind: "analysis", model: "builtin/tiny", prompts, ops: ["logit_lens", "attention"] },
    { kind: "analysis", model: "e001-final", ops: [{ type: "diff", base: "builtin/tiny" }] },
  ]) {
    expect(await run(spec)).toMatchObject({ status: "succeeded" });
  }

  const models = [
    { label: NOTE, model: "teacher" },
    { label: "terse", model: "teacher", generation: { max_tokens: 1 } },
  ];
  await post("/v1/leaderboards", { models, evals: [{ ...data, group_by: COLUMN }] });
  for (const cell of (await get("/v1/leaderboards/b001")).cells) await finished(cell.run);

  await upload("rows", jsonl(tickets(40)));
  expect(await run(QUICK_TUNE)).toMatchObject({ status: "succeeded" });
}
