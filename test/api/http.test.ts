import { request } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { TOKENS } from "../../src/app/tokens.ts";
import { PETS_CSV, PETS_SFT } from "../support/pets.ts";
import { serve } from "../support/service.ts";

test("the same rows have one version however they are sent, and page out in order", async () => {
  const api = await serve();
  const raw = await api.upload("pets", PETS_CSV);
  expect(raw).toMatchObject({ status: 201, body: { name: "pets", rows: 24, columns: ["animal", "sound"] } });
  const form = new FormData();
  form.set("file", new Blob([`\uFEFF${PETS_CSV.replaceAll("\n", "\r\n")}`]), "pets.csv");
  expect((await api.upload("pets", form)).body.version).toBe(raw.body.version);

  const { next_cursor } = await api.get("/v1/datasets/pets/rows?limit=23");
  expect(await api.get(`/v1/datasets/pets@${raw.body.version}/rows?cursor=${next_cursor}`)).toEqual({
    data: [{ id: 23, values: { animal: "bee", sound: "buzz" } }],
    next_cursor: null,
  });
});

test("a raw upload's content type is ignored, even a malformed one", async () => {
  const api = await serve();
  for (const type of ["csv", "application/json", "multipart/form-data"]) {
    const upload = { method: "POST", body: PETS_CSV, headers: { "content-type": type } };
    expect((await api.call("/v1/datasets?name=pets", upload)).body).toMatchObject({ rows: 24 });
  }
});

test("a form must hold exactly one file", async () => {
  const api = await serve();
  const form = new FormData();
  form.set("note", "pets");
  expect((await api.upload("pets", form)).body.detail).toContain("no file");
  for (const name of ["a.csv", "b.csv"]) form.append("file", new Blob([PETS_CSV]), name);
  expect((await api.upload("pets", form)).body.detail).toContain("several files");
  expect((await api.get("/v1/datasets")).data).toEqual([]);
});

test("each unknown key is a fault of its own", async () => {
  const api = await serve();
  const spec = { kind: "eval", model: "m", dataset: "d", generation: { max_token: 1, temprature: 0 } };
  expect((await api.post("/v1/runs", spec)).body.faults).toEqual([
    { where: "generation.max_token", message: 'unknown key. Did you mean "max_tokens"?' },
    { where: "generation.temprature", message: 'unknown key. Did you mean "temperature"?' },
  ]);
});

test("a refused upload says why and leaves nothing behind", async () => {
  const api = await serve({ overrides: ["limits.upload_bytes=5000000"] });
  const good = `${JSON.stringify({ text: "x".repeat(1000) })}\n`.repeat(2000);
  expect((await api.upload("a", "")).body).toMatchObject({ status: 422, code: "invalid_data" });
  expect((await api.upload("a", `${good}{"text":\n${good}`)).body.detail).toContain("Line 2001");
  expect((await api.upload("a", good.repeat(3))).status).toBe(413);
  expect((await api.upload("a/b", good)).status).toBe(400);
  expect((await api.call("/v1/datasets/a")).status).toBe(404);
});

test("a body past the limit is refused without hanging up on a client that is still sending", async () => {
  const { url } = await serve({ overrides: ["limits.json_bytes=100"] });
  for (const path of ["/v1/runs", "/v1/chat/completions", "/api/v1/create_session"]) {
    const { status, headers } = await fetch(url + path, { method: "POST", body: " ".repeat(1000) });
    expect(status).toBe(413);
    expect(headers.get("connection")).not.toBe("close");
  }
});

test("malformed requests get problems", async () => {
  const api = await serve();
  const send = async (body) => (await api.call("/v1/runs", { method: "POST", body })).body;
  expect(await send("{")).toMatchObject({ status: 400, code: "invalid_request" });
  expect(await send("[".repeat(65) + "]".repeat(65))).toMatchObject({ status: 413, code: "too_large" });
  expect(await send("")).toMatchObject({ status: 422, code: "invalid_spec" });
  expect((await send("")).detail).toContain("A spec must be an object");
  expect(await api.get("/v1/runs?kind=sf")).toMatchObject({ status: 400, faults: [{ where: "kind" }] });
  expect(await api.get("/v1/runs?limit=1001")).toMatchObject({ status: 400, faults: [{ where: "limit" }] });
  expect(await api.get("/v1/runs?cursor=x")).toMatchObject({ status: 400 });
  expect(await api.get("/v1/runs/e001/events")).toMatchObject({ status: 404 });
});

test("the event stream of a waiting run is kept alive", async () => {
  const api = await serve({ rebind: (container) => vi.spyOn(container.get(TOKENS.queue), "work").mockReturnValue() });
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", PETS_SFT);
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const { body } = await request(`${api.url}/v1/runs/e001/events`);
  vi.advanceTimersByTime(15_000);
  await api.post("/v1/runs/e001/cancel");
  expect(await body.text()).toMatch(/"queued".*\n\n: keep-alive\n\nevent: run\n.*"cancelled"/);
});

test("the OpenAPI document describes the specs", async () => {
  const api = await serve();
  expect(JSON.stringify((await api.get("/openapi.json")).paths["/v1/runs"].post.requestBody)).toContain("lora_rank");
  expect((await fetch(`${api.url}/docs`)).status).toBe(200);
});

test("other sites' pages are refused, and so is an open server off loopback", async () => {
  const { url } = await serve();
  const status = async (headers) => (await request(`${url}/v1/runs`, { headers })).statusCode;
  expect(await status({ host: "other.example" })).toBe(403);
  expect(await status({ origin: "http://other.example" })).toBe(403);
  expect(await status({ origin: url })).toBe(200);
  await expect(serve({ host: "0.0.0.0" })).rejects.toThrow("TUNESMITH_API_KEY");
});

test("a key, once set, is required", async () => {
  vi.stubEnv("TUNESMITH_API_KEY", "sesame");
  onTestFinished(() => void vi.unstubAllEnvs());
  const api = await serve();
  const status = async (key) => (await api.call("/v1/runs", { headers: { authorization: `Bearer ${key}` } })).status;
  expect([await status("sesame"), await status("barley")]).toEqual([200, 401]);
  expect(await api.get("/healthz")).toEqual({ status: "ok" });
});
