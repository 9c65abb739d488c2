import { expect, test } from "vitest";
import { evalPage } from "../../../src/adapters/html/html-reports.ts";

test("the page of 100,000 long samples is small, and draws from all of them", async () => {
  const output = `${"a".repeat(50_000)}the end`;
  async function* samples() {
    for (let row_id = 0; row_id < 100_000; row_id++) {
      const scores = { rubric: { value: row_id % 2, reason: "Too <long>." } };
      yield { row_id, status: "scored", input: [], target: null, output, error: null, scores };
    }
  }
  const spec = { model: "m", dataset: "d" };
  const run = { id: "v001", status: "cancelled", spec, result: null, warnings: [], created_at: "2030-01-01" };
  const page = await evalPage({ run, spec, samples });

  expect(page.length).toBeLessThan(100_000);
  for (const text of ["The run is cancelled.", "25 drawn at random from 50,000", "the end", "Too &lt;long&gt;."]) {
    expect(page).toContain(text);
  }
  expect(page).toMatch(/Row 9\d{4}</);
});
