import { describe, expect, test } from "vitest";
import {
  countCapitalWords,
  countSentences,
  countWords,
  INSTRUCTIONS,
} from "../../../../src/domain/scoring/scorers/ifeval-instructions.ts";
import { createScorer } from "../../../../src/domain/scoring/scorers/scorers.ts";

const score = (output, values, options = {}) =>
  createScorer({ type: "ifeval", mode: "strict", level: "prompt", ...options }, {})({ output, values, targets: [] });

const ENGLISH = "The children play in the garden every afternoon while their parents are making dinner.";
const GERMAN = "Die Kinder spielen jeden Nachmittag im Garten, während ihre Eltern das Abendessen vorbereiten.";
const less = "less than";

/** An id, its arguments, a reply that follows it, and replies that just miss. */
const KINDS = [
  ["keywords:existence", { keywords: ["C++", "tea"] }, "TEA and c++", "tea and C"],
  ["keywords:frequency", { keyword: "war", frequency: 2, relation: "at least" }, "War, warfare", "war"],
  ["keywords:forbidden_words", { forbidden_words: ["caf"] }, "a café", "a CAF."],
  ["keywords:letter_frequency", { letter: "#", let_frequency: 2, let_relation: less }, "#a", "#a #b"],
  ["language:response_language", { language: "de" }, GERMAN, ENGLISH],
  ["length_constraints:number_sentences", { num_sentences: 2, relation: less }, "Ask Dr. Lee.", "Ask. Now!"],
  ["length_constraints:number_paragraphs", { num_paragraphs: 2 }, "a\n***\nb\n***", "a", "a *** *** b"],
  ["length_constraints:number_words", { num_words: 3, relation: "at least" }, "a b c", "a - b"],
  [
    "length_constraints:nth_paragraph_first_word",
    { num_paragraphs: 2, nth_paragraph: 2, first_word: "then" },
    'a\n\n"Then, b"',
    "Then\n\nb",
    "a\n\nThen\n\nc",
  ],
  ["detectable_content:number_placeholders", { num_placeholders: 2 }, "[a] [b]", "[a] [b\n]"],
  ["detectable_content:postscript", { postscript_marker: "P.S." }, "Hi\np. s. bye", "Hi\nPaSs bye"],
  ["detectable_format:number_bullet_lists", { num_bullets: 2 }, "**a**\n* b\n  - c", "* a", "- a\n- b\n- c"],
  ["detectable_format:constrained_response", {}, "My answer is no.", "My answer is never."],
  ["detectable_format:number_highlighted_sections", { num_highlights: 2 }, "*a* **b**", "**a** * *"],
  ["detectable_format:multiple_sections", { section_spliter: "Day", num_sections: 2 }, "Day 1 Day 2", "Day 1 day 2"],
  ["detectable_format:json_format", {}, '```JSON\n{"a": 1}\n```', "{a: 1}"],
  ["detectable_format:title", {}, "<<A>>", "<< >>", "<<A\n>>"],
  ["combination:two_responses", {}, "a\n******\nb", "a\n******\na", "a"],
  ["combination:repeat_prompt", { prompt_to_repeat: "Say hi." }, "say hi. Hi", "Hi. Say hi."],
  ["startend:end_checker", { end_phrase: "Any more?" }, '"Done. any more?"\n', "Any more? No"],
  ["startend:quotation", {}, '"a\nb"', '"', '"a" b'],
  ["change_case:capital_word_frequency", { capital_frequency: 2, capital_relation: less }, "An X-RAY", "AN X-RAY"],
  ["change_case:english_capital", {}, ENGLISH.toUpperCase(), ENGLISH, GERMAN.toUpperCase()],
  ["change_case:english_lowercase", {}, ENGLISH.toLowerCase(), ENGLISH, GERMAN.toLowerCase()],
  ["punctuation:no_comma", {}, "a b", "a, b"],
];

describe("each kind of instruction", () => {
  test("is listed here", () => expect(KINDS.map(([id]) => id)).toEqual(Object.keys(INSTRUCTIONS)));

  test.each(KINDS)("%s", (id, kwargs, follows, ...misses) => {
    const row = { instruction_id_list: [id], kwargs: [kwargs] };
    expect(score(follows, row)).toEqual({ value: 1 });
    for (const reply of [...misses, " \n"]) expect(score(reply, row).value, reply).toBe(0);
  });
});

test("does not take a long English reply for a neighbouring language", () => {
  const inLanguage = (language) => ({ instruction_id_list: ["language:response_language"], kwargs: [{ language }] });
  const passed = ["en", "fr", "de", "it", "nl"].filter(
    (code) => score(`${ENGLISH} `.repeat(20), inLanguage(code)).value,
  );
  expect(passed).toEqual(["en"]);
});

const ROW = { instruction_id_list: ["startend:quotation", "punctuation:no_comma"], kwargs: [{}, {}] };

test("scores all or nothing for a prompt, and a share for its instructions", () => {
  expect(score('"a, b"', ROW)).toEqual({ value: 0, reason: "Not followed: punctuation:no_comma." });
  expect(score('"a, b"', ROW, { level: "instruction" }).value).toBe(0.5);
});

test("loose mode forgives a first line, a last line and asterisks, but not by leaving nothing", () => {
  const reply = 'Sure, here:\n**"a"**\nBye, now';
  expect(score(reply, ROW).value).toBe(0);
  expect(score(reply, ROW, { mode: "loose" }).value).toBe(1);
  expect(score("a, b", ROW, { mode: "loose", level: "instruction" }).value).toBe(0);
});

test("reads the Hub's null-filled arguments, and lists saved as JSON text", () => {
  const row = { instruction_id_list: ["keywords:existence"], kwargs: [{ keywords: ["a"], relation: null }] };
  expect(score("a", row).value).toBe(1);
  expect(score("a", { instruction_id_list: '["keywords:existence"]', kwargs: JSON.stringify(row.kwargs) }).value).toBe(
    1,
  );
});

test.each([
  [{}, "instruction_id_list"],
  [{ instruction_id_list: [], kwargs: [] }, "instruction_id_list"],
  [{ instruction_id_list: ["constructor"], kwargs: [{}] }, "instruction_id_list.0"],
  [{ instruction_id_list: ["keywords:existence"], kwargs: [{ keywords: null }] }, "kwargs.0.keywords"],
])("leaves the row %j unscored, and says where it is wrong", (row, where) => {
  expect(score("a", row)).toEqual({ value: null, reason: expect.stringContaining(`${where}: `) });
});

test.each([
  ['He said "Stop." Then he left.', 2],
  ['She said "Go."', 1],
  ["It costs 3.50 in the U.S. market.", 1],
  ["J. Smith waited... and waited. Why?! Who knows", 3],
])("%j has %i sentences", (text, count) => expect(countSentences(text)).toBe(count));

test("counts words in any alphabet, and the halves of a contraction", () => {
  expect(countWords("naïve नमस्ते мир")).toBe(3);
  expect(countCapitalWords("I DON'T know, OK?")).toBe(4);
});
