import { describe, expect, test } from "vitest";
import { range } from "../../../src/domain/collections.ts";
import { findColumns } from "../../../src/domain/tuning/find-columns.ts";
import { findTask } from "../../../src/domain/tuning/find-task.ts";
import { inferSchema, inSchemaOrder } from "../../../src/domain/tuning/infer-schema.ts";
import { labelIn } from "../../../src/domain/tuning/tuned-model.ts";
import { tickets } from "../../support/tuning.ts";

describe("the columns", () => {
  const find = (shape, given = {}) => {
    const rows = tickets(40).map(shape);
    return findColumns(given, Object.keys(rows[0]), rows);
  };

  test.each([
    ["the label first", ({ text, team }) => ({ équipe: team, demande: text })],
    ["a row number with any name", ({ text, team }, n) => ({ "N°": n + 1, demande: text, équipe: team })],
    ["an id and a date", ({ text, team }, n) => ({ ref: `T-${n}`, demande: text, équipe: team, jour: "01/02/2026" })],
    ["a constant column", ({ text, team }) => ({ demande: text, équipe: team, source: "web" })],
    [
      "a mostly blank column",
      ({ text, team }, n) => ({ demande: text, équipe: team, note: n < 3 ? "see this one" : "" }),
    ],
  ])("are found beside %s", (_, shape) => {
    expect(find(shape)).toEqual({ input: "demande", target: "équipe" });
  });

  test("of two texts are taken in order", () => {
    expect(find(({ text }) => ({ en: text, fr: `${text} oui` }))).toEqual({ input: "en", target: "fr" });
  });

  test("are asked for when two could be the target, and one answer is enough", () => {
    const shape = ({ text, team }, n) => ({ "N°": n, Texte: text, Catégorie: team, Agent: ["Léa", "Tom"][n % 2] });
    expect(() => find(shape)).toThrow(/columns\.target: any of Catégorie, Agent could hold the answer/);
    expect(find(shape, { target: "Agent" })).toEqual({ input: "Texte", target: "Agent" });
  });

  test("are asked for when two could be the input", () => {
    expect(() => find(({ text, team }) => ({ title: text, body: `${text} more`, label: team }))).toThrow(
      /columns\.input: any of title, body/,
    );
  });

  test("are not needed for chats", () => {
    expect(find(({ text }) => ({ messages: [{ role: "user", content: text }] }))).toBeUndefined();
  });
});

describe("the task", () => {
  const of = (target, given = {}) => findTask(given, range(100).map(target));
  const colours = ["red", "green", "blue", "grey", "pink"];

  test.each([
    ["labels", (n) => colours[n % 5], { task: "classification", metric: "accuracy" }],
    ["99:1 classes", (n) => (n === 0 ? "fraud" : "fine"), { task: "classification", metric: "macro_f1" }],
    ["labels that contain commas", (n) => ["Food, drink", "Travel, hotels", "Other"][n % 3], { metric: "accuracy" }],
    ["JSON objects", (n) => `{"n": ${n}}`, { task: "extraction", metric: "json" }],
    ["lists of names", (n) => `["name ${n}"]`, { task: "extraction" }],
    ["sentences", (n) => `Reply number ${n}, in full`, { task: "generation", metric: "chrf" }],
    ["numbers", (n) => String(n * 1001), { task: "generation", metric: "accuracy" }],
    [
      "lists of labels",
      (n) => JSON.stringify(colours.slice(n % 4, 4)),
      { multi_label: true, label_separator: undefined },
    ],
    [
      "separated labels",
      (n) => colours.slice(n % 3, 3 + (n % 2)).join("; "),
      { multi_label: true, label_separator: ";" },
    ],
  ])("is found from %s", (_, target, expected) => {
    expect(of(target)).toMatchObject(expected);
  });

  test.each([
    ["Python's lists", (n) => `['${colours[n % 5]}', 'x']`, {}, /Python lists or dicts.*json\.dumps/],
    ["labels that all have two parts", (n) => `${colours[n % 5]}, ${["lost", "late"][n % 2]}`, {}, /multi_label=false/],
    ["a metric that cannot score the targets", (n) => colours[n % 5], { metric: "json" }, /metric: json needs/],
  ])("is not guessed from %s", (_, target, given, message) => {
    expect(() => of(target, given)).toThrow(message);
  });

  test("is asked for when half of the targets repeat", () => {
    const target = (n) => (n < 55 ? colours[n % 5] : `word${n}`);
    expect(() => of(target)).toThrow(/task: only 55.0% of the rows share their target/);
    expect(of(target, { task: "generation" })).toEqual({ task: "generation", metric: "chrf" });
  });
});

test("a schema has the fields, types and closed sets of the targets, in their usual order", () => {
  const values = range(40).map((n) => ({
    ...(n % 2 && { who: `p${n}` }),
    size: ["S", "L"][n % 2],
    tags: [n],
    at: n % 3 ? n : null,
  }));
  const schema = inferSchema(values);
  expect(schema).toEqual({
    type: "object",
    properties: {
      who: { type: "string" },
      size: { enum: ["L", "S"] },
      tags: { type: "array", items: { type: "number" } },
      at: { anyOf: [{ type: "null" }, { type: "number" }] },
    },
    required: ["size", "tags", "at"],
    additionalProperties: false,
  });
  expect(JSON.stringify(inSchemaOrder({ new: 1, at: 2, who: "x" }, schema))).toBe('{"who":"x","at":2,"new":1}');
});

test("an object whose keys are data stays open", () => {
  expect(inferSchema(range(40).map((n) => ({ [`item${n}`]: n })))).toEqual({
    type: "object",
    additionalProperties: { type: "number" },
  });
});

test.each([
  ["Card arrival.", "card_arrival"],
  ["The label is **card**", "card"],
  ["card or refund", "card or refund"],
  ["discard", "discard"],
])("an unconstrained reply %j is read as %j", (reply, label) => {
  expect(labelIn(reply, ["card", "card_arrival", "refund"])).toBe(label);
});
