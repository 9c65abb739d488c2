import { expect, test } from "vitest";
import { matchPath } from "../../../src/adapters/web/urls.ts";

test.each([
  ["/", "/", {}],
  ["/runs/:id", "/runs/e001/", { id: "e001" }],
  ["/datasets/:ref", "/datasets/tickets%40a1b2", { ref: "tickets@a1b2" }],
  ["/", "/runs", undefined],
  ["/runs/:id", "/runs/", undefined],
  ["/runs/:id", "/runs/e001/more", undefined],
  ["/runs/:id", "/runs/100%", undefined],
])("%s against %s", (pattern, path, params) => {
  expect(matchPath(pattern, path)).toEqual(params);
});
