import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kindNameSchema } from "../../src/domain/runs/spec-schemas.ts";
import { serve } from "../support/service.ts";
import { apiBreaks, inputBreaks } from "./breaking-changes.ts";
import { currentInterfaces, FIXTURES } from "./interfaces.ts";

const promised = (name) => JSON.parse(readFileSync(join(FIXTURES, `${name}.json`), "utf8"));

test("the API keeps what its committed document promises", async () => {
  expect(apiBreaks(promised("openapi"), await (await serve()).get("/openapi.json"))).toEqual([]);
});

test.for(Object.entries(currentInterfaces()))("%s keeps what was promised", ([name, schema]) => {
  expect(inputBreaks(promised(name), schema, name)).toEqual([]);
});

test("the committed document guards the keys of each kind of run spec", () => {
  const document = promised("openapi");
  const specs = document.paths["/v1/runs"].post.requestBody.content["application/json"].schema.anyOf;
  const kinds = specs.map(({ properties: { kind } }) => kind.const ?? kind.enum[0]);
  for (const { properties } of specs) delete properties.note;
  expect(kindNameSchema.options).toEqual(expect.arrayContaining(kinds));
  expect(kinds).toEqual(expect.arrayContaining(["sft", "eval", "pipeline", "analysis"]));
  expect(apiBreaks(promised("openapi"), document)).toEqual(
    kinds.map((kind) => `POST /v1/runs request.body(kind=${kind}).note is gone`),
  );
});
