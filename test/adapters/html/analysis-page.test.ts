import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { analysisPage } from "../../../src/adapters/html/html-reports.ts";

test("a failed analysis shows what it finished, under a policy that allows only its own styles", async () => {
  const spec = { model: "<m>" };
  const error = { message: "Out of memory." };
  const run = { id: "a001", status: "failed", spec, result: null, error, warnings: [], created_at: "2030-01-01" };
  const figures = [{ kind: "findings", title: "In short", caption: "", items: ["Head 9.9 leads."] }];
  const page = await analysisPage({
    run,
    spec,
    operations: [{ name: "logit_diff", summary: { mean: 3.5519 }, figures }],
  });

  for (const text of ["Inside &lt;m&gt;", "The run failed. Out of memory.", "Logit diff", "Head 9.9 leads.", "3.55<"]) {
    expect(page).toContain(text);
  }
  const [, styles] = page.match(/<style>(.*)<\/style>/s);
  expect(styles).toContain(".ramp");
  expect(page).toContain(
    `default-src 'none'; style-src 'sha256-${createHash("sha256").update(styles).digest("base64")}'`,
  );
});
