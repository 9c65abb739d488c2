import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { parquetWriteBuffer } from "hyparquet-writer";
import { pack } from "tar-stream";
import { readChatStream } from "../../src/adapters/client/event-streams.ts";
import { withoutBlock as hookFamily } from "../../src/adapters/engine/inspection/model-structure.ts";
import { Safetensors, safetensorsHeader } from "../../src/adapters/engine/weights/safetensors.ts";
import { FormatReader } from "../../src/adapters/formats/format-reader.ts";
import { readParquet } from "../../src/adapters/formats/parquet/reader.ts";
import { parseJsonBody } from "../../src/adapters/http/json-body.ts";
import { ThinkSplitter } from "../../src/adapters/providers/reply-builder.ts";
import { adapterInArchive } from "../../src/adapters/tinker/client/adapter-files.ts";
import * as passes from "../../src/adapters/tinker/wire/passes.ts";
import { parseTinkerPath } from "../../src/adapters/tinker/wire/paths.ts";
import { decodeSampleResult, encodeSampleResult } from "../../src/adapters/tinker/wire/samples.ts";
import { JsonTokenizer } from "../../src/adapters/tokenizers/json-tokenizer.ts";
import { decodeRecords, encodeRecord } from "../../src/adapters/trackers/tensorboard-tracker.ts";
import { applyOverrides } from "../../src/app/config/overrides.ts";
import { WorkingPrompts } from "../../src/app/models/working-prompts.ts";
import { checkJson } from "../../src/app/process-pool/json-schema.ts";
import { tidyText } from "../../src/app/project/document-text.ts";
import { applyThinkPolicy } from "../../src/domain/chat/think-tags.ts";
import { chatCell, holdsChat } from "../../src/domain/data/datasets/chat-cells.ts";
import { normalizeForComparison } from "../../src/domain/data/datasets/comparable.ts";
import { cellAt } from "../../src/domain/data/datasets/condition.ts";
import { datasetNameSchema, parseDatasetRef } from "../../src/domain/data/datasets/dataset.ts";
import { declaredTools } from "../../src/domain/data/datasets/row-chats.ts";
import { fillTemplate } from "../../src/domain/data/datasets/row-template.ts";
import { preferenceChat } from "../../src/domain/data/datasets/shapes.ts";
import { chunksOf } from "../../src/domain/data/pipelines/steps/chunk.ts";
import { listedIn, taggedIn } from "../../src/domain/data/pipelines/steps/extract.ts";
import { promptRefSchema } from "../../src/domain/models/prompts.ts";
import { createRenderer } from "../../src/domain/models/renderers/renderers.ts";
import { collect } from "../../src/domain/page.ts";
import { runOfCheckpoint } from "../../src/domain/runs/checkpoint.ts";
import { readVerdict } from "../../src/domain/scoring/judging/verdict.ts";
import { INSTRUCTIONS } from "../../src/domain/scoring/scorers/ifeval-instructions.ts";
import { createScorer, scorerSpecSchema } from "../../src/domain/scoring/scorers/scorers.ts";
import { jsonIn } from "../../src/domain/text/json.ts";
import { markdownText } from "../../src/domain/text/markdown.ts";
import { calculate } from "../../src/domain/training/rl/environments/calculator.ts";
import { offloader } from "../support/offloader.ts";
import { CHATML, toyModel, toyTokenizerJson } from "../support/toy-model.ts";
import { rowsXml, workbookOf } from "../support/workbook.ts";

export interface Target {
  /** Valid inputs, which the fuzzer starts from. */
  readonly samples: readonly Buffer[];
  /** May return anything, or throw a TunesmithError. */
  read(input: Buffer): unknown;
}

const ofBytes = (samples, read): Target => ({ samples: samples.map((sample) => Buffer.from(sample)), read });
const ofText = (samples, read) => ofBytes(samples, (input) => read(input.toString()));

const CALL = '{"function": {"name": "f", "arguments": {"x": 1.0, "y": "\\""}}}';
const CHAT = `[{"role": "user", "content": "a \\"b\\""}, {"role": "assistant", "content": "", "tool_calls": [${CALL}]}]`;
const ROW = `{"id": 007, "n": 1e400, "messages": ${CHAT}}`;
const TABLE = 'text,label\r\n"a, ""b""\nc",1\r\nd é,2\r\n';
const MARKDOWN = "# Title #\n\nSome prose. It goes on!\n\n---\n\n## Part\n```js\ncode\n\n```\n- a_b www.x.org @you\n";

const LIMITS = { maxFileBytes: 2 ** 26, maxRowBytes: 2 ** 22, maxDepth: 64 };

function datasetFile(...samples) {
  const reader = new FormatReader(LIMITS);
  return ofBytes(samples, (input) => collect(reader.read(Readable.from([input]), { onWarning: () => {} })));
}

const SHEET = [
  ['<c t="s"><v>0</v></c>', "day", "count"],
  ["Hi", '<c s="2"><v>45000</v></c>', '<c r="C2" s="1"><f>3+4</f><v>7</v></c>'],
];

function parquetFile(codec) {
  const columnData = [
    { name: "text", data: ["a", "a", null, "a", "b"], type: "STRING" },
    { name: "count", data: [1n, 2n, 3n, 4n, 2n ** 60n], type: "INT64" },
    { name: "nested", data: [{ a: [1] }, [], 1, null, "x"], type: "JSON" },
  ];
  return parquetWriteBuffer({ columnData, codec, rowGroupSize: 3 });
}

/** Without the time limit that a run would set, which would hide a slow parser. */
function scorer(type: string, target: string, ...samples) {
  const grade = createScorer(scorerSpecSchema.parse(type), { runInPool: async (work, args) => work(...args) });
  return ofText(samples, async (text) => {
    const answer = { input: [], choices: ["red", "B cells", "blue"], values: {} };
    await grade({ ...answer, output: text, targets: [target] });
    await grade({ ...answer, output: target, targets: [text] });
  });
}

const RUBRIC = scorerSpecSchema.parse({ type: "rubric", model: "judge", prompt: "Right?" });

const IFEVAL_ARGUMENTS = {
  ...{ keywords: ["a"], keyword: "a", forbidden_words: ["a"], letter: "a", first_word: "a", section_spliter: "a" },
  ...{ relation: "at least", let_relation: "at least", capital_relation: "at least", language: "en" },
  ...{ frequency: 1, let_frequency: 1, capital_frequency: 1, nth_paragraph: 1, num_sentences: 1, num_words: 1 },
  ...{ num_paragraphs: 1, num_placeholders: 1, num_bullets: 1, num_highlights: 1, num_sections: 1 },
  ...{ postscript_marker: "P.S.", prompt_to_repeat: "a", end_phrase: "Bye" },
};
const IFEVAL_CHECKS = Object.values(INSTRUCTIONS).map((instruction) => instruction.parse(IFEVAL_ARGUMENTS));

/** A reply in a renderer's own markers, read and then rendered again as an episode's next turn would be. */
function reply(name, sample: string, otherMarkers: string) {
  const markers = new Set(`${sample} ${otherMarkers}`.match(/<[^<>]+>/g));
  const added_tokens = [...markers].map((content, i) => ({ id: 257 + i, content, special: /[|｜]/.test(content) }));
  const tokenizer = new JsonTokenizer({ ...toyTokenizerJson, added_tokens });
  const renderer = createRenderer(name, toyModel(CHATML, { tokenizer }));
  const user = { role: "user", content: "Hi" };
  return ofText([sample], (text) => {
    const { message } = renderer.parseReply(tokenizer.encode(text));
    return renderer.generationPrompt([user, message, user]);
  });
}

function promptTemplate(input: Buffer) {
  const list = async (folder) => (folder === "prompts" ? ["p.md"] : ["story.md"]);
  const read = (path) => Readable.from([path === "prompts/p.md" ? input : Buffer.from("Once")]);
  return new WorkingPrompts({ list, read }, offloader).build("p");
}

function safetensors(input: Buffer) {
  const file = Safetensors.ofBytes("the file", input);
  return file.names.map((name) => [file.layout(name), file.read(name, [2]), [...file.rawPieces(name, 4)]]);
}
const TENSORS = [
  { name: "a", dtype: "F32", dims: [2], size: 8 },
  { name: "b", dtype: "BF16", dims: [2], size: 4 },
];

const DATUM = { input: [1, 2], targets: [2, 3], weights: [0, 1], sampledLogprobs: [-1, -2] };
const passRequest = (loss) =>
  passes.encodePassRequest({ modelId: "m", seqId: 1, data: [DATUM], loss, forwardOnly: false });
const ROLLOUT = { tokens: [1, 2], logprobs: [-1, -2], stopReason: "length" };

function adapterArchive() {
  const tar = pack();
  for (const name of ["adapter_config.json", "adapter_model.safetensors"])
    tar.entry({ name, mtime: new Date(0) }, "{}");
  tar.finalize();
  return buffer(tar);
}

/** Every parser that we wrote, of anything that a user, a model or another server sends. */
export const TARGETS: Record<string, Target> = {
  "CSV and TSV": datasetFile(TABLE, "sep=;\na;b\n1;2\n", "Title\t\na\tb\n1\t2\n", "a, b\n1, 2\n"),
  JSONL: datasetFile(`${ROW}\n\n{"text": "b"}\n`),
  JSON: datasetFile(`[\n  ${ROW},\n  {"a": 1}\n]`, `{"name": "n", "data": [${ROW}]}`, '{\n"a": "//"\n}\n{\n"a": 2}'),
  "text files": datasetFile(MARKDOWN, "// A note, which is a sentence of more than seven words.\n// b\n"),
  encodings: datasetFile(Buffer.from(`\uFEFF${TABLE}`, "utf16le"), Buffer.from(`\uFEFF${TABLE}`), gzipSync(TABLE)),
  Excel: datasetFile(workbookOf({ Tickets: SHEET }, { strings: ["<t>text</t>"], formats: ["000", 14] })),
  Parquet: ofBytes([parquetFile("UNCOMPRESSED"), parquetFile("SNAPPY")], (input) =>
    collect(readParquet(Readable.from([input]), { ...LIMITS, warn: () => {} })),
  ),
  "Excel sheets": ofText([rowsXml(SHEET)], (xml) =>
    TARGETS.Excel.read(workbookOf({ Tickets: xml }, { strings: ["<t>a</t>"], formats: ["000", 14] })),
  ),
  "JSON body": ofText([CHAT], (text) => parseJsonBody(text, 64)),
  "chat cells": ofText(
    [CHAT, '[{"from": "function_call", "value": "{\\"name\\": \\"f\\", \\"arguments\\": {}}"}]'],
    (chat) => {
      const row = { line: 1, values: { chat } };
      return JSON.stringify([holdsChat(row, "chat", "user"), chatCell(row, "chat")]);
    },
  ),
  "tool cells": ofText(['[{"name": "f", "parameters": {"type": "object"}}]'], (tools) =>
    JSON.stringify(declaredTools({ line: 1, values: { tools } })),
  ),
  transcripts: ofText(["\n\nHuman: Hi\n\nAssistant: Hello"], (chosen) =>
    preferenceChat({ line: 1, values: { chosen } }, "chosen"),
  ),
  "think tags": ofText(["<think>\nWhy.\n</think>\n\nSo."], (content) => {
    const splitter = new ThinkSplitter(() => {});
    for (let at = 0; at < content.length; at += 5) splitter.push(content.slice(at, at + 5));
    return ["strip", "require"].map((policy) => applyThinkPolicy([{ role: "assistant", content }], policy));
  }),
  "JSON in replies": ofText(['Here:\n```json\n{"a": [1, "b"]}\n```'], (text) => [
    jsonIn(text),
    checkJson({ additionalProperties: { $ref: "#" }, items: { $ref: "#" } }, text),
  ]),
  "tags and lists": ofText(['Facts:\n1. **One**\n   more\n- "Two"\n<fact id="1">a</fact >'], (text) => [
    taggedIn(text, "fact"),
    listedIn(text),
  ]),
  chunks: ofText([MARKDOWN], (text) =>
    ["paragraph", "heading", "size"].map((by) => chunksOf(text, { by, size: 40, overlap: 10 })),
  ),
  Markdown: ofText([MARKDOWN], (text) => [markdownText(text), tidyText(text), normalizeForComparison(text)]),
  "row templates": ofText(["Ask about {{ topic }}, {{Topic}}."], (text) => fillTemplate(text, { topic: "{{ x }}" })),
  "prompt templates": ofBytes(
    ['{% for n, d in documents.items() %}{{ d | upper }}{% endfor %} {# c #} {{ (documents["story"]) ~ "a" }}'],
    promptTemplate,
  ),
  numeric: scorer("numeric", "1,450.5", "So 1 1/2 × 10^3.\n#### $1,450.50", "A: x = -\\frac{1}{2} million, 5⁻³ %"),
  math: scorer(
    "math",
    "\\frac{x}{2}",
    "\\boxed{\\frac{\\sqrt[3]{x^2}}{2!} \\text{ cm}} or \\boxed{1 \\pm 2}",
    "The answer is $(1, 2] \\cup \\{3\\}$, since \\(2 < x \\le 5\\).",
    "y = |\\sin(\\pi)|^{9}\\begin{pmatrix}1&2\\end{pmatrix}",
  ),
  choice: scorer("choice", "B", "The best option is **(B)**, and C.", "A) red\nB is correct\nAnswer: B cells"),
  f1: scorer("f1", "the cat", "The cat, a dog."),
  "json scorer": scorer(
    "json",
    '{"a":[{"b":1},{"b":2}]}',
    '```json\n{"a":[{"b":[1,null]},{"c":12345678901234567890}]}\n```',
  ),
  tool_calls: scorer("tool_calls", '{"name":"f","arguments":{"a":1}}', '[{"function":{"name":"f","arguments":"{}"}}]'),
  bleu: scorer("bleu", "the cat, 1.5", "The cat-\n &amp; 3-4 dogs."),
  rouge_l: scorer("rouge_l", "the cat", "The cat, 猫が好き."),
  verdicts: ofText(['<analysis>Fine.</analysis><score>4</score>\n**Score:** 4/5 {"reason": "a", "score": 4}'], (text) =>
    readVerdict(RUBRIC, { text, truncated: false }, text),
  ),
  IFEval: ofText(['"<<Title>> Dr. A isn\'t [here]...\n\n* *b* 1.\n***\nP. S. Bye"'], (text) =>
    IFEVAL_CHECKS.map((check) => check(text)),
  ),
  calculator: ofText(["-(1.5e3 + sqrt(4)) ** 2 % 7"], calculate),
  "role_colon replies": reply("role_colon", " Hello.\n\nUser:", "<s></s>"),
  "chat_template replies": reply("chat_template", "<think>a</think>Hello.<|im_end|>", "<s></s><|im_start|>"),
  "llama3 replies": reply("llama3", "Hello.<|eot_id|>", "<|begin_of_text|><|start_header_id|><|end_header_id|>"),
  "qwen3 replies": reply(
    "qwen3",
    '<think>\na\n</think>\n\nb\n<tool_call>\n{"name": "f", "arguments": {"x": [1.0, "é"]}}\n</tool_call><|im_end|>',
    "<|im_start|><tool_response></tool_response>",
  ),
  "deepseekv3 replies": reply(
    "deepseekv3_thinking",
    'a</think>b<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{"x": 1}<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    "<think><｜begin▁of▁sentence｜><｜end▁of▁sentence｜><｜User｜><｜Assistant｜>",
  ),
  "kimi_k2 replies": reply(
    "kimi_k2",
    "<think>a</think>b<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0" +
      '<|tool_call_argument_begin|>{"x": 1}<|tool_call_end|><|tool_calls_section_end|><|im_end|>',
    "<|im_system|><|im_user|><|im_assistant|><|im_middle|>",
  ),
  "gpt_oss replies": reply(
    "gpt_oss_no_sysprompt",
    "<|channel|>analysis<|message|>a<|end|><|start|>assistant to=functions.f<|channel|>commentary <|constrain|>json" +
      '<|message|>{"x": 1}<|call|>',
    "<|return|>",
  ),
  safetensors: ofBytes([Buffer.concat([safetensorsHeader(TENSORS, { a: "b" }), Buffer.alloc(12)])], safetensors),
  TFRecord: ofBytes([encodeRecord(Buffer.from("event"))], (input) => [...decodeRecords(input)]),
  "adapter archives": ofBytes([await adapterArchive()], adapterInArchive),
  "Tinker requests": ofBytes(
    [passRequest({ name: "cross_entropy" }), passRequest({ name: "importance_sampling" })],
    passes.decodePassRequest,
  ),
  "Tinker passes": ofBytes([passes.encodePassResult({ logprobs: [[-1, -2], [-3]], loss: 6 })], passes.decodePassResult),
  "Tinker samples": ofBytes([encodeSampleResult({ rollouts: [ROLLOUT], promptLogprobs: [-1] })], decodeSampleResult),
  "Tinker paths": ofText(["tinker://s:train:0/weights/final"], parseTinkerPath),
  names: ofText(["tickets-a.b@0a1b", "persona.short@v1.2", "e001-000020", "blocks.0.attn.hook_z"], (name) => [
    datasetNameSchema.safeParse(parseDatasetRef(name).name),
    promptRefSchema.safeParse(name),
    runOfCheckpoint(name),
    hookFamily(name),
    cellAt({ blocks: [{ attn: {} }] }, name),
  ]),
  overrides: ofText(["a.b.c=1", 'a=[x, {b: "c"}]', "a=&x [&y 1, *y]"], (text) =>
    JSON.stringify(applyOverrides({ a: { b: 1 } }, [text])),
  ),
  "chat streams": ofText(
    ['data: {"choices": [{"delta": {"content": "a"}, "finish_reason": null}], "usage": null}\n\ndata: [DONE]\n\n'],
    (text) => readChatStream(Readable.from([text])),
  ),
};
