import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, it } from "vitest";
import { intervalChart, stackedBar } from "../../../src/adapters/drawing/charts.ts";
import { html } from "../../../src/adapters/drawing/markup.ts";
import { scaleOver } from "../../../src/adapters/drawing/scale.ts";
import { standalonePage } from "../../../src/adapters/html/report-page.ts";

it("escapes values, in lists too, and nests its own markup", () => {
  expect(String(html`<p title="${`"'`}">${["<b>&", html`<br>`, 0, null, false]}</p>`)).toBe(
    '<p title="&quot;&#39;">&lt;b&gt;&amp;<br>0</p>',
  );
});

it("fits any values and zero on a scale of a few ticks", () => {
  const value = fc.integer({ min: -1e9, max: 1e9 }).map((n) => n / 1e6);
  const fits = fc.property(fc.array(value), (values) => {
    const scale = scaleOver(values);
    expect(scale.ticks).toContain(0);
    expect(scale.ticks.length).toBeLessThanOrEqual(7);
    for (const each of values) expect(Math.abs(scale.place(each) - 0.5)).toBeLessThanOrEqual(0.5 + 1e-9);
  });
  fc.assert(fits, { seed: 1 });
});

it("draws an estimate and its interval where the axis says", () => {
  const chart = String(intervalChart([{ label: "a", value: 0.75, interval: [0.5, 1], text: "" }], { tick: String }));
  expect(chart).toContain('class="range" x1="50.00%" x2="100.00%"');
  expect(chart).toContain('<circle cx="75.00%"');
  expect(chart).toContain('<text x="40.00%" y="14">0.4</text>');
});

it("splits a bar by its counts", () => {
  const bar = stackedBar([
    { label: "up", count: 1, tone: "good" },
    { label: "down", count: 3, tone: "bad" },
  ]);
  expect(String(bar)).toContain('class="bad" x="25.00%" width="75.00%"');
});

it("allows a page its own style sheet and nothing else", async () => {
  const page = await standalonePage("Title", "");
  const [, styles = ""] = /<style>(.*)<\/style>/s.exec(page) ?? [];
  expect(page).toContain(
    `default-src 'none'; style-src 'sha256-${createHash("sha256").update(styles).digest("base64")}'`,
  );
});
