import { join } from "node:path";
import { expect, it } from "vitest";
import { withVisibleControls } from "../../../src/domain/text/controls.ts";
import { AWKWARD_REPLIES, serveReplay } from "../../support/replay.ts";
import { pythonEnv } from "../support/python.ts";

it("exports replies that Python's csv, expat and markdown-it read back as text", async () => {
  const api = await serveReplay((model, question) => (model === "right" ? "yes" : AWKWARD_REPLIES[question.slice(1)]));
  await api.addRows(
    "items",
    AWKWARD_REPLIES.map((_, i) => ({ question: `q${i}`, answer: "yes" })),
  );
  await api.evaluate("awkward", "items");
  await api.evaluate("right", "items");
  const replies = (await api.list("v001", "samples")).map(({ output }) => output);
  expect(replies.map((reply) => reply.trim())).toEqual(AWKWARD_REPLIES.map((reply) => reply.trim()));

  const files = { comparison: await api.text("/v1/comparisons/markdown?baseline=v002&candidate=v001") };
  for (const format of ["csv", "junit", "markdown"])
    files[format] = await api.text(`/v1/runs/v001/export?format=${format}`);
  const python = await pythonEnv("markdown", ["markdown-it-py==4.4.0", "linkify-it-py"]);
  const seen = await python.run(join(import.meta.dirname, "read_exports.py"), files);

  expect(seen.csv).toEqual(replies.map((reply) => reply.replace(/^[=+\-@\t\r]/, "'$&")));
  expect(seen.junit).toEqual(replies.map(withVisibleControls));
  const shown = replies.map((reply) => withVisibleControls(reply).replace(/\r\n?/g, "\n").trim());
  expect(seen.markdown.rows.map((cells) => cells[3].trim())).toEqual(shown);
  expect(seen.comparison.rows.map((cells) => cells[4].trim())).toEqual(shown);
  expect([...seen.markdown.tags, ...seen.comparison.tags]).toEqual([]);
});
