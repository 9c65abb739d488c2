import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { S3ArtifactStore } from "../../src/adapters/artifacts/s3-artifact-store.ts";
import { createClient } from "../../src/adapters/client/client.ts";
import { HttpClient } from "../../src/adapters/shared/http-client.ts";
import { MlflowTracker } from "../../src/adapters/trackers/mlflow-tracker.ts";
import { ChromaVectorStore } from "../../src/adapters/vectors/chroma-vector-store.ts";
import { tinkerClient } from "../support/tinker-client.ts";
import { asRemote, tunnellingProxy } from "../support/tunnelling-proxy.ts";
import { listen } from "./hub/stand-in-hub.ts";

const S3 = { bucket: "b", region: "r", prefix: "", access_key_env: "KEY", secret_key_env: "KEY", wait_seconds: 0 };

test.each([
  ["A tunesmith server", (url, env) => createClient({ url, env }).cancelRun("e001")],
  ["Chroma", (base_url, env) => new ChromaVectorStore({ base_url, tenant: "t", database: "d" }, env).names()],
  ["MLflow", (base_url, env) => new MlflowTracker({ base_url, experiment: "e" }, env).open({}, 0)],
  ["S3", (endpoint, env) => S3ArtifactStore.open({ ...S3, endpoint }, env)],
  ["Tinker", (url, env) => tinkerClient(url, { env }).catalogue()],
])("%s is reached through the proxy, except on loopback", async (_, call) => {
  const { url } = await listen((_, response) => response.writeHead(403).end("{}"));
  const proxy = await tunnellingProxy();
  const env = { KEY: "key", ALL_PROXY: proxy.url.replace("http://", "") };
  await expect(call(url, env)).rejects.toThrow("403");
  expect(proxy.tunnels).toEqual([]);
  const remote = asRemote(url);
  await expect(call(remote, env)).rejects.toThrow("403");
  expect(proxy.tunnels).toEqual([remote]);
});

test("an invalid proxy fails only the requests that need it, and its password is not quoted", async () => {
  const { url } = await listen((_, response) => response.end());
  const http = new HttpClient({ HTTPS_PROXY: "http://me:secret@not a host" });
  onTestFinished(() => http.close());
  expect((await http.request(url)).statusCode).toBe(200);
  const error = await http.request(asRemote(url)).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_config", message: expect.stringContaining("HTTPS_PROXY") });
  expect(inspect(error)).not.toContain("secret");
});
