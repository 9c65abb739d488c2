/** Input that is accepted, or refused only after a look at it, and whose cost its author decides. */

import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { parquetWriteBuffer } from "hyparquet-writer";
import { tinyModelFiles } from "../src/adapters/engine/builtin-tiny.ts";
import { MODEL } from "./inputs.ts";
import { finishRun } from "./service.ts";

const MB = 2 ** 20;
const PATTERN = "^(\\w+\\s?)+$";
const SENTENCE = "The quick brown fox jumps over the lazy dog and runs far away!";
const SCHEMA = { type: "string", pattern: PATTERN };
const LOOPS = "{% for i in range(100000) %}{% for j in range(100000) %}{% endfor %}{% endfor %}";
const COLUMNS = { input: "q", target: "a" };

const jsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const user = (content) => ({ role: "user", content });

/** The config that the cases need: a provider that echoes, and a model in `folder` whose template never ends. */
export async function costlyInputSettings(folder: string) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries({ ...tinyModelFiles(), "chat_template.jinja": LOOPS })) {
    writeFileSync(join(folder, name), content);
  }
  const echo = createServer(async (request, response) => {
    const { content } = (await json(request)).messages.at(-1);
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify({ choices: [{ message: { content: content.slice(0, 10_000) }, finish_reason: "stop" }] }),
    );
  }).unref();
  await once(echo.listen(0, "127.0.0.1"), "listening");
  return [
    "providers.echo.type=openai",
    `providers.echo.base_url=http://127.0.0.1:${echo.address().port}`,
    "models.endless.provider=local",
    `models.endless.model=${folder}`,
  ];
}

/** Each case gives a text, which must match the pattern beside it. */
export function costlyInputCases({ url, client, folder }) {
  async function call(path, body) {
    const response = await fetch(url + path, body && { method: "POST", body: JSON.stringify(body) });
    const text = await response.text();
    return `${response.status} ${text.length < 10_000 ? text : `${text.length} characters`}`;
  }
  const chat = (model, content, rest = {}) =>
    call("/v1/chat/completions", { model, messages: [user(content)], ...rest });
  const upload = (name, rows) => client.addDataset({ name, content: jsonl(rows) });
  const evalOf = (dataset, rest) => ({
    kind: "eval",
    model: "echo:any",
    dataset,
    columns: COLUMNS,
    scorers: ["exact"],
    ...rest,
  });
  const pipelineOf = (source, steps) => ({ kind: "pipeline", source, steps, output: "made" });
  const samplesOf = async (spec) => call(`/v1/runs/${(await finishRun(client, spec)).id}/samples?limit=2`);

  return {
    "pattern in response_format": [
      /nested repeats/,
      () =>
        chat("echo:any", `"${SENTENCE}"`, {
          response_format: { type: "json_schema", json_schema: { name: "s", schema: SCHEMA } },
        }),
    ],
    "pattern in an extract step, 10 rows": [
      /nested repeats/,
      () => {
        const rows = times(11, (i) => ({ text: JSON.stringify({ a: i < 10 ? SENTENCE + i : "Fine" }) }));
        const schema = { properties: { a: SCHEMA } };
        return samplesOf(pipelineOf({ rows }, [{ type: "extract", column: "text", format: "json", schema, as: "b" }]));
      },
    ],
    // The eval gives up after its first samples, since none of them has a score.
    "pattern as a scorer, 200 rows": [
      /ran for over 300 ms/,
      async () => {
        await upload(
          "foxes",
          times(200, (i) => ({ q: i < 199 ? SENTENCE + i : "Fine", a: "x" })),
        );
        return samplesOf(evalOf("foxes", { scorers: [{ type: "pattern", pattern: PATTERN, timeout_ms: 300 }] }));
      },
    ],
    "maths scorer, 200 long formulas": [
      /"math":/,
      async () => {
        const formula = (i) => `\\boxed{${times(20, (n) => `(x+${n + i})^{9}`).join("")}}`;
        await upload(
          "formulas",
          times(200, (i) => ({ q: formula(i), a: formula(i + 1) })),
        );
        return samplesOf(evalOf("formulas", { scorers: ["math"] }));
      },
    ],
    "chat message of 14 MB, local": [/at least \d+ tokens/, () => chat("builtin/tiny", "word ".repeat(2.8 * MB))],
    "chat message of 14 MB, to a provider": [/^200/, () => chat("echo:any", "word ".repeat(2.8 * MB))],
    "chat of 100,000 messages, local": [
      /at most 10,000 messages/,
      () => call("/v1/chat/completions", { model: "builtin/tiny", messages: times(100_000, () => user("Hi")) }),
    ],
    "rendering 14 MB": [
      /at least \d+ tokens/,
      () => call("/v1/render", { model: MODEL, messages: [user("word ".repeat(2.8 * MB))] }),
    ],
    "rendering 490 kB without spaces": [
      /^200/,
      () => call("/v1/render", { model: MODEL, messages: [user("xy".repeat(245_000))] }),
    ],
    "row of 3.6 MB without spaces": [
      /at least \d+ tokens/,
      async () => {
        await upload("long", [
          { q: "Hi", a: "Yes" },
          { q: "abc".repeat(1.2 * MB), a: "No" },
        ]);
        return JSON.stringify(await client.datasetReport("long", { model: MODEL, columns: COLUMNS }));
      },
    ],
    "100 rows of 30 kB without spaces": [
      /nothing_to_learn/,
      async () => {
        await upload(
          "dense",
          times(100, (i) => ({ q: `${i}${"xy".repeat(15_000)}`, a: "No" })),
        );
        return JSON.stringify(await client.datasetReport("dense", { model: MODEL, columns: COLUMNS }));
      },
    ],
    "endless chat template": [/far more steps/, () => chat("endless", "Hi")],
    "endless prompt template": [
      /takes over 2 s/,
      () => {
        mkdirSync(join(folder, "prompts"));
        writeFileSync(join(folder, "prompts/p.md"), LOOPS);
        return call("/v1/prompts/p@dev");
      },
    ],
    "20,000 rows, each with its own key": [
      /limit of 2000 columns/,
      () =>
        upload(
          "wide",
          times(20_000, (i) => ({ [`key${i}`]: 1 })),
        ).catch(String),
    ],
    "20,000 rows over 2,000 keys, as Parquet and CSV": [
      /^200 .* 200 /,
      async () => {
        await upload(
          "sparse",
          times(20_000, (i) => ({ [`key${i % 2000}`]: i })),
        );
        return `${await call("/v1/datasets/sparse/export?format=parquet")} ${await call("/v1/datasets/sparse/export?format=csv")}`;
      },
    ],
    "Parquet of 300,000 rows in one group, in and out": [
      /^200/,
      async () => {
        const columnData = [{ name: "q", data: times(300_000, (i) => `${i} ${SENTENCE}`), type: "STRING" }];
        await client.addDataset({
          name: "tall",
          content: new Uint8Array(parquetWriteBuffer({ columnData, rowGroupSize: 300_000 })),
        });
        return call("/v1/datasets/tall/export?format=parquet");
      },
    ],
    "three steps of 10,000 copies": [
      /^422.*limit is 10,000,000/,
      () =>
        call(
          "/v1/runs",
          pipelineOf(
            { rows: [{ a: 1 }] },
            times(3, () => ({ type: "expand", copies: 10_000 })),
          ),
        ),
    ],
    "two steps of 500 copies": [
      /^200/,
      () =>
        samplesOf(
          pipelineOf(
            { rows: [{ a: 1 }] },
            times(2, () => ({ type: "expand", copies: 500 })),
          ),
        ),
    ],
    "a row of 1 MB, 1,000 times in a template": [
      /^422.*limit of 8,000,000/,
      async () => {
        await upload("page", [{ q: "word ".repeat(MB / 5), a: "x" }]);
        return call(
          "/v1/runs",
          evalOf("page", { solvers: [{ type: "prompt_template", template: "{{ prompt }}".repeat(1000) }] }),
        );
      },
    ],
  };
}
