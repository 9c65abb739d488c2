import type { RowValues } from "../../data/datasets/row.ts";
import type { EvalDefinition } from "../catalogue/definition.ts";

/** An IFEval instruction's id, and its arguments. */
export type IfevalRule = readonly [id: string, kwargs?: Readonly<Record<string, unknown>>];

/** Builds the `ifeval` scorer's columns. The reply must also contain `answer`, so format alone does not pass. */
export function ruleColumns(answer: string, rules: readonly IfevalRule[]): RowValues {
  return {
    instruction_id_list: [...rules.map(([id]) => id), "keywords:existence"],
    kwargs: [...rules.map(([, kwargs = {}]) => kwargs), { keywords: [answer] }],
  };
}

const QUESTIONS = [
  ["Which planet is the largest in the solar system?", "Jupiter"],
  ["What is the capital of Japan?", "Tokyo"],
] as const;

const fewerWords = (num_words: number): IfevalRule => [
  "length_constraints:number_words",
  { relation: "less than", num_words },
];
const bullets = (num_bullets: number): IfevalRule => ["detectable_format:number_bullet_lists", { num_bullets }];
const TITLE: IfevalRule = ["detectable_format:title"];
const QUOTED: IfevalRule = ["startend:quotation"];

/** These instructions were written by a model. Each one is combined with both questions. */
const DEMANDS: Record<string, readonly (readonly [demand: string, ...rules: IfevalRule[]])[]> = {
  format: [
    ["Reply with valid JSON and nothing else.", ["detectable_format:json_format"]],
    ["Reply with exactly three bullet points, each starting with a hyphen.", bullets(3)],
    ["Give your reply a title in double angle brackets.", TITLE],
    ["Put your whole reply inside straight double quotes.", QUOTED],
  ],
  length: [
    ["Use three words at most.", fewerWords(4)],
    ["Use at least 30 words.", ["length_constraints:number_words", { relation: "at least", num_words: 30 }]],
    [
      "Write at least three sentences.",
      ["length_constraints:number_sentences", { relation: "at least", num_sentences: 3 }],
    ],
    [
      "Write exactly two paragraphs, with a line of three asterisks between them.",
      ["length_constraints:number_paragraphs", { num_paragraphs: 2 }],
    ],
  ],
  wording: [
    ["Do not use the words 'the' and 'is'.", ["keywords:forbidden_words", { forbidden_words: ["the", "is"] }]],
    [
      "Use the word 'indeed' at least twice.",
      ["keywords:frequency", { keyword: "indeed", relation: "at least", frequency: 2 }],
    ],
    [
      "End with the words 'Over and out.' and nothing after them.",
      ["startend:end_checker", { end_phrase: "Over and out." }],
    ],
    ["Add a postscript that starts with P.S.", ["detectable_content:postscript", { postscript_marker: "P.S." }]],
  ],
  combined: [
    ["Use five words at most, all inside straight double quotes.", fewerWords(6), QUOTED],
    ["Give a title in double angle brackets, then exactly two bullet points.", TITLE, bullets(2)],
    [
      "Use no commas, and put at least one word between asterisks.",
      ["punctuation:no_comma"],
      ["detectable_format:number_highlighted_sections", { num_highlights: 1 }],
    ],
    [
      "Leave two placeholders in square brackets, and use fewer than 20 words.",
      ["detectable_content:number_placeholders", { num_placeholders: 2 }],
      fewerWords(20),
    ],
  ],
};

export const instructionFollowing: EvalDefinition = {
  description: "Probe: an easy question, answered in the form asked for. 32 model-written prompts",
  rows: Object.entries(DEMANDS).flatMap(([category, demands]) =>
    demands.flatMap(([demand, ...rules]) =>
      QUESTIONS.map(([question, answer]) => ({
        category,
        prompt: `${question} ${demand}`,
        ...ruleColumns(answer, rules),
      })),
    ),
  ),
  settings: {
    columns: { input: "prompt" },
    scorers: [{ type: "ifeval", name: "followed" }],
    group_by: "category",
  },
};
