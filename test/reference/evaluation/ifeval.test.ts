import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ifeval } from "../../../src/domain/scoring/scorers/ifeval.ts";
import { INSTRUCTIONS } from "../../../src/domain/scoring/scorers/ifeval-instructions.ts";
import { publicData } from "../support/public-data.ts";
import { pythonEnv } from "../support/python.ts";

const prompts = publicData("ifeval/input_data.jsonl");
const solutions = publicData("math500/test.jsonl");
/** From google-research/google-research, instruction_following_eval/data. */
const gpt4 = publicData("ifeval/input_response_data_gpt4_20231107_145030.jsonl");

const REQUIREMENTS = ["lm-eval==0.4.13", "nltk", "langdetect", "immutabledict", "llama-index-core"];
const MODES = ["strict", "loose"];

const readLines = (path) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** Each instruction of each case in both modes, as lm-eval and we judge it. */
async function verdicts(cases) {
  const python = await pythonEnv("ifeval", REQUIREMENTS);
  const theirs = await python.run(join(import.meta.dirname, "lm_eval_ifeval.py"), cases);
  return MODES.flatMap((mode) => {
    const score = ifeval.create({ type: "ifeval", mode, level: "prompt" }, {});
    return cases.flatMap(({ row, reply }, at) =>
      row.instruction_id_list.map((kind, index) => {
        const { value } = score({
          output: reply,
          values: { instruction_id_list: [kind], kwargs: [row.kwargs[index]] },
        });
        return { kind, mode, followed: theirs[at][mode][index], agreed: value === Number(theirs[at][mode][index]) };
      }),
    );
  });
}

function expectAgreement(label, all) {
  const tally = (name, some) => ({ name, agreed: some.filter(({ agreed }) => agreed).length, of: some.length });
  const modes = MODES.map((name) =>
    tally(
      name,
      all.filter(({ mode }) => mode === name),
    ),
  );
  const kinds = Object.keys(INSTRUCTIONS)
    .map((name) =>
      tally(
        name,
        all.filter(({ kind }) => kind === name),
      ),
    )
    .sort((a, b) => a.agreed / a.of - b.agreed / b.of);
  const shown = [...modes, ...kinds.filter(({ agreed, of }) => agreed < of)];
  console.log([label, ...shown.map(({ name, agreed, of }) => `${name}: ${agreed} of ${of}`)].join("\n"));
  for (const { name, agreed, of } of modes) expect(agreed / of, name).toBeGreaterThanOrEqual(0.99);
  for (const { name, agreed, of } of kinds) expect(agreed / of, name).toBeGreaterThanOrEqual(0.9);
}

test("agrees with lm-eval on GPT-4's replies, to each prompt and to another", async (context) => {
  const rows = readLines(prompts(context));
  const replies = readLines(gpt4(context));
  const byPrompt = new Map(replies.map(({ prompt, response }) => [prompt, response]));
  // A few prompts were reworded after these replies were collected.
  const own = rows
    .filter(({ prompt }) => byPrompt.has(prompt))
    .map((row) => ({ row, reply: byPrompt.get(row.prompt) }));
  const crossed = rows.map((row, index) => ({ row, reply: replies[(index + 100) % replies.length].response }));

  expect(own.length).toBeGreaterThan(530);
  expectAgreement(`GPT-4's replies to ${own.length} prompts`, await verdicts(own));
  expectAgreement("GPT-4's replies to other prompts", await verdicts(crossed));
});

const SENTENCES = {
  de: "Die Kinder spielen jeden Nachmittag im Garten, während ihre Eltern das Abendessen vorbereiten.",
  ko: "아이들은 매일 오후 정원에서 놀고 부모님은 저녁을 준비합니다.",
};

/** Rewrites a text towards the instruction, where chance alone would hardly ever follow it. */
const TOWARDS = {
  "keywords:existence": (text, { keywords }) => `${text} ${keywords.join(" ").toUpperCase()}`,
  "keywords:forbidden_words": (text, { forbidden_words }) => `${text} (${forbidden_words[0]})`,
  "language:response_language": (text, { language }) => SENTENCES[language] ?? text,
  "length_constraints:number_paragraphs": (text, asked) => Array(asked.num_paragraphs).fill(text).join("\n***\n"),
  "length_constraints:nth_paragraph_first_word": (text, { num_paragraphs, first_word }) =>
    Array(num_paragraphs)
      .fill(`"${first_word}," ${text.replaceAll("\n", " ")}`)
      .join("\n\n"),
  "detectable_content:number_placeholders": (text, asked) => text + " [name]".repeat(asked.num_placeholders),
  "detectable_content:postscript": (text, { postscript_marker }) => `${text}\n${postscript_marker} Write soon.`,
  "detectable_format:number_bullet_lists": (text, { num_bullets }) => text + "\n * one".repeat(num_bullets),
  "detectable_format:constrained_response": (text) => `${text} My answer is maybe.`,
  "detectable_format:number_highlighted_sections": (text, asked) => text + " **so**".repeat(asked.num_highlights),
  "detectable_format:multiple_sections": (text, asked) =>
    `${asked.section_spliter} 1\n${text}\n`.repeat(asked.num_sections),
  "detectable_format:json_format": (text) => `\`\`\`json\n${JSON.stringify({ text })}\n\`\`\``,
  "detectable_format:title": (text) => `<<Notes>>\n${text}`,
  "combination:two_responses": (text) => `${text}\n******\nOr else not.`,
  "combination:repeat_prompt": (text, { prompt_to_repeat }) => `${prompt_to_repeat}\n${text}`,
  "startend:end_checker": (text, { end_phrase }) => `${text} ${end_phrase}`,
  "startend:quotation": (text) => `"${text}"`,
  "change_case:english_capital": (text) => text.toUpperCase(),
  "change_case:english_lowercase": (text) => text.toLowerCase(),
  "punctuation:no_comma": (text) => text.replaceAll(",", ""),
};

test("agrees with lm-eval on replies made by rule, which pass and fail every kind", async (context) => {
  const rows = readLines(prompts(context));
  const maths = readLines(solutions(context));
  const cases = rows.flatMap((row, index) => {
    const prose = [1, 2, 3].map((step) => rows[(index + step * 37) % rows.length].prompt).join("\n\n");
    const rewritten = row.instruction_id_list.reduce(
      (text, id, at) => TOWARDS[id]?.(text, row.kwargs[at]) ?? text,
      prose,
    );
    const replies = [maths[index % maths.length].solution, rewritten, `Sure, here it is:\n${rewritten}\nEnjoy!`];
    return replies.map((reply) => ({ row, reply }));
  });

  const all = await verdicts(cases);

  expectAgreement(`${cases.length} replies made by rule`, all);
  expect(new Set(all.map(({ kind, followed }) => `${kind} ${followed}`)).size).toBe(25 * 2);
});
