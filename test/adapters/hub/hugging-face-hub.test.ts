import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { hubSettings } from "../../../src/adapters/hub/hub-settings.ts";
import { HuggingFaceHub } from "../../../src/adapters/hub/hugging-face-hub.ts";
import { DESCRIPTION, expectFiles, modelHubContract } from "../../../src/testing/contracts/model-hub.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { asRemote, REMOTE_HOST, tunnellingProxy } from "../../support/tunnelling-proxy.ts";
import { REPO, standInHub } from "./stand-in-hub.ts";

const FILES = { ...DESCRIPTION, "model.safetensors": "0123456789".repeat(20_000) };
const model = { source: REPO };

async function setUp(files = FILES, homeFiles = {}) {
  const remote = await standInHub(files);
  const home = scratchFolder(homeFiles);
  const hubWith = (env, models = {}) =>
    new HuggingFaceHub({ HF_HOME: home, HF_ENDPOINT: remote.url, ...env }, { folder: home, models });
  return { remote, hubWith, hub: hubWith({}), cache: join(home, "hub/models--acme--model") };
}

const rangesAsked = (remote) => remote.requests.filter(({ at }) => at === "cdn").map(({ range }) => range);

modelHubContract("the Hub", async (files) => ({ hub: (await setUp(files)).hub, source: REPO }));
modelHubContract("a folder", async (files) => ({ hub: (await setUp()).hub, source: scratchFolder(files) }));

describe("downloads", () => {
  it("take only what is asked for, and report progress to the end", async () => {
    const { hub, remote, cache } = await setUp();
    const { path, revision } = await hub.fetch(model, "description");
    expect(readdirSync(path).sort()).toEqual(Object.keys(DESCRIPTION).sort());
    expect([revision, readFileSync(join(cache, "refs/main"), "utf8")]).toEqual([remote.commit, remote.commit]);

    const reports = [];
    await hub.fetch(model, "weights", { onDownload: (report) => reports.push(report) });
    expect(reports.at(-1)).toEqual({ file: "model.safetensors", bytes: 200_000, totalBytes: 200_000 });
  });

  it("take an image processor's settings with the weights, for a merged export", async () => {
    const files = { ...FILES, "preprocessor_config.json": "{}" };
    expectFiles((await (await setUp(files)).hub.fetch(model, "weights")).path, files);
  });

  it("take the model's own files for one of Tinker's variants of it", async () => {
    const { hub } = await setUp();
    expectFiles((await hub.fetch({ source: `${REPO}:peft:262144` }, "weights")).path, FILES);
  });

  it("carry on through a connection that keeps dropping", async () => {
    const { hub, remote } = await setUp();
    let drop = () => {};
    remote.serveWeights = (response, content, start) => {
      response
        .writeHead(start ? 206 : 200, { "content-length": content.length - start })
        .write(content.slice(start, start + 40_000));
      drop = start + 40_000 < content.length ? () => response.destroy() : () => {};
    };
    expectFiles((await hub.fetch(model, "weights", { onDownload: () => drop() })).path, FILES);
    expect(rangesAsked(remote).length).toBeGreaterThan(4);
  });

  it.each([
    ["honours", 206],
    ["ignores", 200],
  ])("leave no half file when cancelled, and resume in a new process when the server %s ranges", async (_, status) => {
    const { hub, remote, cache } = await setUp();
    await hub.fetch(model, "description");
    const controller = new AbortController();
    remote.serveWeights = (response, content) => response.write(content.slice(0, 10));
    const fetching = { signal: controller.signal, onDownload: () => controller.abort("enough") };
    await expect(hub.fetch(model, "weights", fetching)).rejects.toBe("enough");
    expect(existsSync(join(cache, "snapshots", remote.commit, "model.safetensors"))).toBe(false);

    const partials = () => readdirSync(join(cache, "blobs")).filter((name) => name.endsWith(".incomplete"));
    const [partial] = partials();
    const deadPid = spawnSync(process.execPath, ["--version"]).pid;
    renameSync(join(cache, "blobs", partial), join(cache, "blobs", partial.replace(/pid\d+/, `pid${deadPid}`)));
    remote.serveWeights = (response, content, start) =>
      response.writeHead(status).end(content.slice(status === 206 ? start : 0));
    expectFiles((await hub.fetch(model, "weights")).path, FILES);
    expect([rangesAsked(remote), partials()]).toEqual([[undefined, "bytes=10-"], []]);
  });

  it("discard damaged content", async () => {
    const { hub, remote } = await setUp();
    const { serveWeights } = remote;
    remote.serveWeights = (response, content) => response.end(content.replace("5", "x"));
    await expect(hub.fetch(model, "weights")).rejects.toThrow(/model.safetensors arrived damaged/);
    remote.serveWeights = serveWeights;
    expectFiles((await hub.fetch(model, "weights")).path, FILES);
  });

  it.each([
    [{ HF_TOKEN: "from-env" }, "Bearer from-env"],
    [{}, "Bearer from-file"],
  ])("send the token to the Hub and not to its CDN (%j)", async (env, header) => {
    const { hubWith, remote } = await setUp(FILES, { token: "from-file\n" });
    await hubWith(env).fetch(model, "weights");
    expect(new Set(remote.requests.map(({ at, authorization }) => `${at} ${authorization}`))).toEqual(
      new Set([`hub ${header}`, "cdn undefined"]),
    );
  });

  it("go through a proxy unless NO_PROXY says not to", async () => {
    const { hubWith, remote } = await setUp();
    const proxy = await tunnellingProxy();
    const { tunnels } = proxy;
    const HF_ENDPOINT = asRemote(remote.url);
    await hubWith({ HF_ENDPOINT, HTTP_PROXY: proxy.url, NO_PROXY: REMOTE_HOST }).fetch(model, "description");
    expect(tunnels).toEqual([]);
    await hubWith({ HF_ENDPOINT, HTTP_PROXY: proxy.url }).fetch(model, "weights");
    expect(tunnels).toContain(HF_ENDPOINT);
  });

  it("name the Hub's rate limit and its wait, and not the network", async () => {
    const { hub, remote } = await setUp();
    const headers = { ratelimit: '"api";r=0;t=55', "ratelimit-policy": '"fixed window";"api";q=500;w=300' };
    remote.answer = (response) => response.writeHead(429, headers).end();
    await expect(hub.fetch(model, "weights")).rejects.toThrow(/^The Hub's rate limit.* 55 s, or set HF_TOKEN[^.]*\.$/);
  });

  it("do not ask again for a file after a rate limit", async () => {
    const { hubWith, remote } = await setUp();
    remote.serveWeights = (response) => response.writeHead(429, { "retry-after": "7" }).end();
    await expect(hubWith({ HF_TOKEN: "mine" }).fetch(model, "weights")).rejects.toThrow(/rate limit.* in 7 s\.$/);
    expect(rangesAsked(remote)).toHaveLength(1);
  });

  it("do not take a refusal from the CDN for a missing model", async () => {
    const { hub, remote } = await setUp();
    remote.serveWeights = (response) => response.writeHead(403).end();
    await expect(hub.fetch(model, "weights")).rejects.toMatchObject({ code: "hub_unreachable" });
  });

  it("say how to get at a gated model", async () => {
    const { hub, remote } = await setUp();
    remote.answer = (response) => response.writeHead(403, { "x-error-code": "GatedRepo" }).end();
    await expect(hub.fetch(model, "weights")).rejects.toThrow(/gated.*HF_TOKEN/);
  });
});

describe("the cache", () => {
  it.each([
    ["fails", (response) => response.writeHead(503).end()],
    ["limits the rate", (response) => response.writeHead(429).end()],
    ["hangs up", (response) => response.destroy()],
    ["is a login page", (response) => response.end("<html>")],
  ])("serves what it has when the Hub %s", async (_, answer) => {
    const { hub, remote } = await setUp();
    const folder = await hub.fetch(model, "description");
    remote.answer = answer;
    expect(await hub.fetch(model, "description")).toEqual(folder);
    await expect(hub.fetch(model, "weights")).rejects.toMatchObject({ code: "hub_unreachable" });
  });

  it("needs no network offline, or for a pinned revision", async () => {
    const { hub, hubWith, remote } = await setUp();
    const offline = hubWith({ HF_HUB_OFFLINE: "1" });
    await expect(offline.fetch(model, "weights")).rejects.toThrow(/HF_HUB_OFFLINE/);
    const folder = await hub.fetch(model, "weights");
    remote.requests.length = 0;
    expect(await offline.fetch(model, "weights")).toEqual(folder);
    expect(await hub.fetch({ ...model, revision: folder.revision }, "weights")).toEqual(folder);
    expect(remote.requests).toEqual([]);
  });

  it("follows a branch that moves, without fetching unchanged files again", async () => {
    const { hub, remote } = await setUp();
    await hub.fetch(model, "weights");
    remote.commit = "b".repeat(40);
    const { path, revision } = await hub.fetch(model, "weights");
    expectFiles(path, FILES);
    expect([revision, rangesAsked(remote).length]).toEqual([remote.commit, 1]);
  });

  it.each([
    [{ HF_HUB_CACHE: "/a", HF_HOME: "/b" }, "/a"],
    [{ HF_HUB_CACHE: "", HF_HOME: "/b", XDG_CACHE_HOME: "/c" }, "/b/hub"],
    [{ XDG_CACHE_HOME: "/c" }, "/c/huggingface/hub"],
  ])("is where Python keeps it, given %j", (env, folder) => {
    expect(hubSettings(env).cacheFolder).toBe(folder);
  });
});

it.each([
  { source: "./model" },
  { source: "a/b/c" },
  { source: "builtin/huge" },
  { source: REPO, revision: "../main" },
])("refuses %j without asking the Hub", async (name) => {
  const { hub, remote } = await setUp();
  await expect(hub.fetch(name, "description")).rejects.toMatchObject({ code: "unknown_model" });
  expect(remote.requests).toEqual([]);
});

it("writes a built-in model once, and afresh when it changes", async () => {
  const { hubWith } = await setUp();
  const fetch = (files) => hubWith({}, { "builtin/toy": () => files }).fetch({ source: "builtin/toy" }, "weights");
  const [first, second] = await Promise.all([fetch(FILES), fetch(FILES)]);
  expect(second).toEqual(first);
  expectFiles(first.path, FILES);
  expectFiles((await fetch({ ...FILES, "config.json": "[]" })).path, { "config.json": "[]" });
});
