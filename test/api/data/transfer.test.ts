import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { parquetWriteBuffer } from "hyparquet-writer";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createClient } from "../../../src/adapters/client/client.ts";
import { serve } from "../../support/service.ts";

const jsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const valuesOf = async (api, name) =>
  (await api.get(`/v1/datasets/${name}/rows?limit=1000`)).data.map(({ values }) => values);

describe("export", () => {
  async function exported(rows, format) {
    const api = await serve();
    await api.upload("a", jsonl(rows));
    const file = await buffer(createClient({ url: api.url }).exportDataset("a", format));
    await api.upload("b", file);
    return { file, back: await valuesOf(api, "b") };
  }

  it.each(["jsonl", "parquet"])("as %s reads back with no key invented and no type changed", async (format) => {
    const rows = Array.from({ length: 150 }, (_, n) => ({
      n,
      score: n / 2,
      id: "007",
      mixed: n % 2 ? "x" : 1,
      call: n % 2 ? { a: 1 } : { a: "x", b: 2, c: null },
    }));
    expect((await exported(rows, format)).back).toStrictEqual(rows);
  });

  it("as CSV keeps formulas as text, and numbers as numbers", async () => {
    const cells = ["=1+1", " @SUM(A1)", "-2+3", "\tx", "-5", 'a;"b"\nc'];
    const { back } = await exported(
      cells.map((cell) => ({ "=h": cell, list: [1, 2] })),
      "csv",
    );
    expect(back.map((row) => row["'=h"])).toEqual(["'=1+1", "' @SUM(A1)", "'-2+3", "'\tx", "-5", 'a;"b"\nc']);
    expect(back[0].list).toBe("[1,2]");
  });
});

describe("import from a stand-in Hub", () => {
  const COMMIT = "c".repeat(40);
  const SHARDS = { "en/train/0001": [3], "en/train/0000": [1, 2], "en/partial-test/0000": [4], "fr/train/0000": [5] };

  async function setUp({ damage = false, overrides = [], more = {} } = {}) {
    const files = new Map(Object.entries(more));
    for (const [name, data] of Object.entries(SHARDS)) {
      const file = parquetWriteBuffer({ columnData: [{ name: "n", type: "INT32", data }] });
      files.set(`${name}.parquet`, Buffer.from(file));
    }
    const tree = [...files].map(([path, bytes]) => {
      const oid = createHash("sha256")
        .update(damage ? "other" : bytes)
        .digest("hex");
      return { type: "file", path, size: bytes.length, oid: "0", lfs: { oid } };
    });
    const pages = new Map([
      ["/api/datasets/acme/sums/revision/refs%2Fconvert%2Fparquet", JSON.stringify({ sha: COMMIT })],
      [`/api/datasets/acme/sums/tree/${COMMIT}?recursive=true`, JSON.stringify(tree)],
      ...[...files].map(([path, bytes]) => [`/datasets/acme/sums/resolve/${COMMIT}/${path}`, bytes]),
    ]);
    const asked = [];
    const hub = createServer(({ url }, response) => {
      asked.push(url);
      response.writeHead(pages.has(url) ? 200 : 404, { connection: "close" }).end(pages.get(url));
    }).listen(0, "127.0.0.1");
    await once(hub, "listening");
    vi.stubEnv("HF_ENDPOINT", `http://127.0.0.1:${hub.address().port}`)
      .stubEnv("no_proxy", "*")
      .stubEnv("HF_HUB_OFFLINE", "");
    onTestFinished(() => {
      vi.unstubAllEnvs();
      hub.close();
    });
    const api = await serve({ overrides });
    const take = (request) => api.post("/v1/datasets/import", { name: "sums", id: "acme/sums", ...request });
    return { api, asked, take };
  }

  it("joins a split's files in order, and records where they came from", async () => {
    const { api, take } = await setUp();
    const origin = { type: "hub", id: "acme/sums", config: "en", split: "train", revision: COMMIT };
    expect(await take({ config: "en" })).toMatchObject({ status: 201, body: { origin, warnings: [] } });
    expect(await valuesOf(api, "sums")).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
    expect((await take({ config: "en", split: "test" })).body.warnings).toEqual([expect.stringMatching(/first 5 GB/)]);
  });

  it("gives class labels their names", async () => {
    const features = { label: { names: ["negative", "neutral", "positive"], _type: "ClassLabel" } };
    const file = parquetWriteBuffer({
      columnData: [{ name: "label", type: "INT64", data: [0n, 1n, 2n] }],
      kvMetadata: [{ key: "huggingface", value: JSON.stringify({ info: { features } }) }],
    });
    const { api, take } = await setUp({ more: { "de/train/0000.parquet": Buffer.from(file) } });
    await take({ config: "de" });
    expect(await valuesOf(api, "sums")).toEqual([{ label: "negative" }, { label: "neutral" }, { label: "positive" }]);
  });

  it("downloads no file past the limit", async () => {
    const { asked, take } = await setUp();
    expect((await take({ config: "en", limit: 2 })).body.rows).toBe(2);
    expect(asked.filter((url) => url.endsWith(".parquet"))).toHaveLength(1);
  });

  it.each([
    [{}, {}, /needs a config. It has: en, fr/],
    [{ config: "en", split: "trian" }, {}, /Did you mean "train"/],
    [{ id: "acme/none" }, {}, /no dataset acme\/none/],
    [{ id: "https://example.invalid/a" }, {}, /not a URL/],
    [{ config: "fr" }, { damage: true }, /arrived damaged/],
    [{ config: "fr" }, { overrides: ["limits.upload_bytes=50"] }, /over limits.upload_bytes/],
  ])("refuses %j with %j, and keeps nothing", async (request, hub, message) => {
    const { api, take } = await setUp(hub);
    expect((await take(request)).body.detail).toMatch(message);
    expect((await api.get("/v1/datasets")).data).toEqual([]);
  });
});
