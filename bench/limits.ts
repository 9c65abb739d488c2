import { execFileSync } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { parquetWriteBuffer } from "hyparquet-writer";
import { request } from "undici";
import { startService } from "../src/service.ts";
import { costlyInputCases, costlyInputSettings } from "./costly-input.ts";
import { Skipped } from "./inputs.ts";
import { largeComparison, nearDuplicateSearch } from "./large-inputs.ts";
import { memoryGb, watchHealth, withService } from "./service.ts";

const MB = 2 ** 20;
const CAP_MB = 512;
const HEALTH_MS = 250;
const QUICK_SECONDS = 10;

const UPLOAD = "/v1/datasets?name=large";
const LONG = "x".repeat(5 * MB);
const nested = (depth: number) => `{"a":${"[".repeat(depth)}${"]".repeat(depth)}}`;

/** Sends large and costly input to a service whose memory the kernel caps. Fails unless it copes with all of it. */
export async function pastLimits({ only }) {
  if (process.platform !== "linux") throw new Skipped("needs Linux's prlimit");
  const scratch = mkdtempSync(join(tmpdir(), "tunesmith-bench-"));
  await withService(await costlyInputSettings(join(scratch, "model")), async (service) => {
    const { url, pid, client } = service;
    execFileSync("prlimit", ["--pid", String(pid), `--data=${CAP_MB * MB}`]);
    await client.createCollection({ name: "notes", embedder: "builtin/hash" });
    const rows = {};

    async function measure(name: string, work: () => Promise<number>) {
      if (only && !name.includes(only)) return;
      // Resets the peak.
      writeFileSync(`/proc/${pid}/clear_refs`, "5");
      const health = await watchHealth(url);
      const seconds = await work();
      const healthMs = await health.stop();
      if (healthMs > HEALTH_MS) fail(`${name}: /healthz took ${healthMs} ms.`);
      rows[name] = {
        seconds: Number(seconds.toFixed(2)),
        "/healthz, ms": healthMs,
        "peak MB": Math.round(memoryGb(pid) * 1000),
      };
    }

    for (const [name, requests] of Object.entries(casesFor(await routesWithBodies(join(scratch, "routes"))))) {
      await measure(name, async () => {
        let slowest = 0;
        for (const each of requests) slowest = Math.max(slowest, await secondsToRefuse(url, name, each));
        return slowest;
      });
    }
    for await (const { name } of client.datasets()) fail(`The dataset ${name} was kept.`);
    for (const [name, [expected, work]] of Object.entries(costlyInputCases(service))) {
      await measure(name, async () => {
        const start = performance.now();
        const outcome = await work().catch(String);
        if (!expected.test(outcome)) fail(`${name}: ${outcome.slice(0, 500)}`);
        return (performance.now() - start) / 1000;
      });
    }
    console.log(`
Input at and past the limits, with the data of each process capped at ${CAP_MB} MiB`);
    console.table(rows);
  }).finally(() => rmSync(scratch, { recursive: true }));
  if (only) return;
  await largeComparison();
  await nearDuplicateSearch();
}

function fail(message: string) {
  console.error(message);
  process.exitCode = 1;
}

function casesFor(routes) {
  const uploads = (...files) => files.map((body) => ({ path: UPLOAD, body }));
  const everywhere = (body, headers = {}) => routes.map((route) => ({ ...route, body, headers }));
  const longRows = [
    `{"a":"${LONG}"}\n`,
    `[{"a":"${LONG}"}]`,
    `a,b\n1,${LONG}\n`,
    `a\tb\n1\t${LONG}\n`,
    `a,b\n1,"${"line\n".repeat(MB)}"\n`,
    `# Title\n\n${"A line of prose.\n".repeat(MB / 2)}`,
    Buffer.from(`\uFEFFa,b\n1,${LONG}\n`, "utf16le"),
    parquetOf([LONG], "STRING"),
  ];
  const deepRows = [65, MB].flatMap((depth) => [`${nested(depth)}\n`, `[${nested(depth)}]`]);
  const largeBody = Buffer.from(JSON.stringify({ a: "x".repeat(17 * MB) }));
  return {
    "upload of 2 GB, by its stated length": [
      { path: UPLOAD, body: () => repeated(Buffer.alloc(MB, "a\n"), 2048), headers: { "content-length": 2048 * MB } },
    ],
    "row of 5 MB, in each format": uploads(...longRows, ...longRows.map((file) => gzipSync(file))),
    "row of 5 MB, in a form": longRows.map((file) => ({ path: UPLOAD, ...formOf(file) })),
    "row of 2 GB, of no stated length": uploads(() => repeated(Buffer.alloc(MB, "x"), 2048)),
    "row nested 65 deep, and a million": uploads(...deepRows, parquetOf([JSON.parse(nested(65))], "JSON")),
    "gzip of 2 GB of short rows": uploads(gzipBomb('{"a":1}\n'), gzipBomb("a,b\n")),
    "gzip of one row of 900 MB": uploads(gzipBomb("x", 900)),
    "Parquet of 2 GB, by a dictionary": uploads(parquetOf(Array(20_000).fill("x".repeat(100_000)), "STRING")),
    "Parquet of 20 million empty rows": uploads(parquetOf(Array(20_000_000).fill(null), "INT32")),
    "Parquet of one row of 100 MB": uploads(parquetOf(["x".repeat(100 * MB)], "STRING")),
    "body of 17 MB, on each route": everywhere(largeBody),
    "body of 2 GB, of no stated length": everywhere(() => repeated(Buffer.alloc(MB, " "), 2048)),
    "protobuf of 17 MB": [
      { path: "/api/v1/forward_backward", body: largeBody, headers: { "content-type": "application/x-protobuf" } },
    ],
    "body nested 65 deep": everywhere(nested(65)),
    "body nested 7 million deep": everywhere(Buffer.from(nested(7 * MB))),
  };
}

async function secondsToRefuse(url, name, { method = "POST", path, body, headers }) {
  const start = performance.now();
  const content = typeof body === "function" ? body() : body;
  const answer = await request(url + path, {
    method,
    body: content,
    headers: { "content-type": "application/json", ...headers },
  }).then(
    async (response) => ({ status: response.statusCode, text: await response.body.text() }),
    (error) => ({ status: error.code, text: error.message }),
  );
  const seconds = (performance.now() - start) / 1000;
  content.destroy?.();
  // A refusal for another reason, such as a malformed file, would prove nothing.
  const refused = [413, 422].includes(answer.status) && /limit|too large|levels deep/.test(answer.text);
  if (!refused || seconds > QUICK_SECONDS) {
    fail(`${name}, ${path}: ${answer.status} after ${seconds.toFixed(1)} s. ${answer.text.slice(0, 300)}`);
  }
  return seconds;
}

/** Asks a service in this process, since the OpenAPI document leaves out Tinker's routes. */
async function routesWithBodies(dataDir: string) {
  const routes = [];
  subscribe("fastify.initialization", ({ fastify }) => {
    fastify.addHook("onRoute", ({ method, url }) => routes.push({ method, path: url.replace(/:\w+/g, "notes") }));
  });
  await (await startService({ dataDir, port: 0, resume: false, overrides: ["log.level=silent"] })).close();
  return routes.filter(({ method, path }) => /^(POST|PUT|PATCH)$/.test(method) && path !== "/v1/datasets");
}

function repeated(chunk: Buffer, times: number): Readable {
  return Readable.from(Array(times).fill(chunk));
}

/** Members of a gzip file expand one after another. */
function gzipBomb(unit: string, megabytes = 2048): Buffer {
  return Buffer.concat(Array(megabytes).fill(gzipSync(Buffer.alloc(MB, unit))));
}

function parquetOf(data, type): Buffer {
  return Buffer.from(parquetWriteBuffer({ columnData: [{ name: "a", data, type }], rowGroupSize: data.length }));
}

function formOf(file) {
  const head = '--cut\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n';
  const body = Buffer.concat([head, file, "\r\n--cut--\r\n"].map((part) => Buffer.from(part)));
  return { body, headers: { "content-type": "multipart/form-data; boundary=cut" } };
}
