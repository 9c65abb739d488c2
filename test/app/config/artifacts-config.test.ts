import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openArtifacts } from "../../../src/app/composition/file-stores.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";

function open(yaml: string) {
  const project = scratchFolder({ "tunesmith.yaml": yaml });
  const config = loadConfig({ file: join(project, "tunesmith.yaml"), env: {} });
  return { project, opening: openArtifacts(config, scratchFolder()) };
}

test("PostgreSQL needs artifacts that every node can reach, and a path is relative to the config", async () => {
  await expect(open("database: { type: postgres }").opening).rejects.toMatchObject({
    code: "invalid_config",
    message: expect.stringMatching(/type: s3.*type: folder, path/),
  });
  const { project, opening } = open("database: { type: postgres }\nartifacts: { type: folder, path: mount }");
  await (await opening).write("file", "x");
  expect(existsSync(join(project, "mount/file"))).toBe(true);
});

test.each([
  ["bucket: 's3://b1/runs'", "name alone"],
  ["bucket: b1, prefix: ../up", "artifacts.prefix"],
  ["bucket: b1, endpoint: 'http://me:hunter2@127.0.0.1'", "leave out any password"],
])("a bucket with %s is refused", (keys, advice) => {
  expect(() => open(`artifacts: { type: s3, ${keys} }`)).toThrow(advice);
});
