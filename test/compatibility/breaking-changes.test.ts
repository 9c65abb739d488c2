import { expect, test } from "vitest";
import { apiBreaks, objectOf } from "./breaking-changes.ts";

const json = (schema) => ({ content: { "application/json": { schema } } });

/** A small document, and handles on its parts for a test to change. */
function example() {
  const tree = objectOf([
    ["leaf", { type: "string" }],
    ["trees", { type: "array", items: { $ref: "#/components/schemas/Tree" } }],
  ]);
  const sft = objectOf([
    ["kind", { type: "string", enum: ["sft"] }, true],
    ["epochs", { type: "integer", minimum: 1 }],
    ["penalty", { type: "number", enum: [0] }],
    ["tree", { $ref: "#/components/schemas/Tree" }],
  ]);
  const kinds = [sft, objectOf([["kind", { type: "string", enum: ["dpo"] }, true]])];
  const run = objectOf([
    ["id", { type: "string" }, true],
    ["status", { type: "string", enum: ["queued", "failed"] }],
  ]);
  const post = {
    parameters: [{ in: "query", name: "wait", schema: { type: "boolean" } }],
    requestBody: { required: true, ...json({ anyOf: kinds }) },
    responses: { 202: json({ type: "array", items: run }) },
  };
  const paths = { "/runs/{id}": { post } };
  return { document: { paths, components: { schemas: { Tree: tree } } }, paths, post, kinds, sft, run, tree };
}

function breaksAfter(change) {
  const changed = example();
  change(changed);
  return apiBreaks(example().document, changed.document).map((line) => line.replace("POST /runs/{id} ", ""));
}

test.for([
  ["is gone", ({ paths }) => delete paths["/runs/{id}"].post],
  ["request.query.wait is gone", ({ post }) => post.parameters.pop()],
  ["request.query.wait is now required", ({ post }) => Object.assign(post.parameters[0], { required: true })],
  ["request.body can no longer be kind=dpo", ({ kinds }) => kinds.pop()],
  ["request.body(kind=sft).epochs is gone", ({ sft }) => delete sft.properties.epochs],
  ["request.body(kind=sft).epochs is now required", ({ sft }) => sft.required.push("epochs")],
  ["request.body(kind=sft).epochs has a tighter minimum", ({ sft }) => sft.properties.epochs.minimum++],
  [
    "request.body(kind=sft).penalty has a tighter minimum",
    ({ sft }) => Object.assign(sft.properties, { penalty: { type: "number", minimum: 1 } }),
  ],
  ["request.body(kind=sft).tree.leaf is gone", ({ tree }) => delete tree.properties.leaf],
  ["response.202 is gone", ({ post }) => Object.assign(post, { responses: { 200: post.responses[202] } })],
  ["response.202[].id is gone", ({ run }) => delete run.properties.id],
  ["response.202[].id may now be missing", ({ run }) => run.required.pop()],
  ["response.202[].id can no longer be string", ({ run }) => Object.assign(run.properties.id, { type: "integer" })],
  ["response.202[].id can now be null", ({ run }) => Object.assign(run.properties.id, { type: ["string", "null"] })],
  ['response.202[].status can no longer be "failed"', ({ run }) => run.properties.status.enum.pop()],
])("reports: %s", ([expected, change]) => {
  expect(breaksAfter(change)).toEqual([expected]);
});

test.for([
  ["a new route", ({ paths, post }) => Object.assign(paths, { "/other": { post } })],
  ["a renamed path parameter", ({ document, post }) => Object.assign(document, { paths: { "/runs/{run}": { post } } })],
  ["an optional parameter", ({ post }) => post.parameters.push({ in: "query", name: "n", schema: {} })],
  ["an optional field", ({ sft }) => Object.assign(sft.properties, { seed: { type: "integer" } })],
  ["a new kind with its own required field", ({ kinds }) => kinds.unshift(objectOf([["teacher", {}, true]]))],
  ["a wider type", ({ sft }) => Object.assign(sft.properties.epochs, { type: "number", minimum: 0 })],
  [
    "a range around the only number",
    ({ sft }) => Object.assign(sft.properties, { penalty: { type: "number", minimum: -2, maximum: 2 } }),
  ],
  ["a new response field", ({ run }) => Object.assign(run.properties, { cost: {} }) && run.required.push("cost")],
  ["a new enum value", ({ run }) => run.properties.status.enum.push("paused")],
])("allows %s", ([, change]) => {
  expect(breaksAfter(change)).toEqual([]);
});
