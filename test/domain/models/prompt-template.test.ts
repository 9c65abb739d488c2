import { expect, test } from "vitest";
import { documentsUsed, renderTemplate } from "../../../src/domain/models/prompt-template.ts";

const DOCUMENTS = { identity: "{{ 1 + 1 }}", "house-style": "Be brief." };
const ALL = Object.keys(DOCUMENTS);

test.each([
  ["{{ documents.identity }}", ["identity"], "{{ 1 + 1 }}"],
  ['{% set s = documents["house-style"] %}{{ s | upper }}', ["house-style"], "BE BRIEF."],
  ["{% for name, text in documents.items() %}{{ loop.index }}{{ name }}{% endfor %}", ALL, "1identity2house-style"],
  [
    '{% macro tag(x) %}<{{ x }}>{% endmacro %}{{ tag("a") | replace("a", documents.identity) }}',
    ["identity"],
    "<{{ 1 + 1 }}>",
  ],
  ["{% if documents.identity is string %}yes{% endif %}", ["identity"], "yes"],
])("%s depends only on the documents that it reads", (source, documents, text) => {
  expect(documentsUsed(source, ALL)).toEqual(documents);
  expect(renderTemplate(source, Object.fromEntries(documents.map((name) => [name, DOCUMENTS[name]])))).toBe(text);
});

test.each([
  ["{{ identity }}", "{{ documents.identity }}"],
  ["{{ documents.identiy }}", '"identity"'],
  ["{{ documents.house-style }}", 'documents["house-style"]'],
  ["{% if formal %}Sir{% endif %}", '"formal" is not defined'],
  ['{% include "notes.md" %}', "cannot read files"],
  ["{% if true %}", "not valid Jinja"],
])("%s is refused", (source, advice) => {
  expect(() => documentsUsed(source, ALL)).toThrow(advice);
});
