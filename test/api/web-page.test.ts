import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { fastify } from "fastify";
import { expect, test } from "vitest";
import { sendProblem } from "../../src/adapters/http/problems.ts";
import { webPageRoutes } from "../../src/adapters/http/routes/web-page.ts";
import { scratchFolder } from "../support/scratch-folder.ts";

function serving(files: Record<string, string>) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const api = fastify().setErrorHandler(sendProblem);
  webPageRoutes(api, pathToFileURL(`${folder}/`));
  return api;
}

test.each([
  ["/", "index.html", "text/html"],
  ["/web/main.js", "main.js", "text/javascript"],
  ["/web/main.css", "main.css", "text/css"],
])("%s is served under a policy that allows nothing inline or outside", async (url, file, type) => {
  const { statusCode, body, headers } = await serving({ [file]: "built" }).inject(url);
  expect([statusCode, body]).toEqual([200, "built"]);
  expect(headers).toMatchObject({ "content-type": `${type}; charset=utf-8`, "x-content-type-options": "nosniff" });
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'(; [a-z-]+ '(self|none)')+$/);
});

test("no other file in the folder is served", async () => {
  expect((await serving({ "notes.txt": "private" }).inject("/web/notes.txt")).body).not.toContain("private");
});

test("a page that is not built says how to build it", async () => {
  const response = await serving({}).inject("/");
  expect([response.statusCode, response.json().detail]).toEqual([404, expect.stringContaining("npm run build:web")]);
});
