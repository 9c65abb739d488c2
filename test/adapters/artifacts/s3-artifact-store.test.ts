import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { S3ArtifactStore } from "../../../src/adapters/artifacts/s3-artifact-store.ts";
import { bucketUrl } from "../../../src/adapters/artifacts/s3-bucket.ts";
import { artifactSettingsSchema } from "../../../src/app/config/service-settings.ts";
import { listed } from "../../../src/testing/contracts/artifact-store.ts";

// The faults that a real server does not make on request. The contract runs on one in test/integration.

const ENV = { AWS_ACCESS_KEY_ID: "secret-id", AWS_SECRET_ACCESS_KEY: "secret-key", AWS_SESSION_TOKEN: "secret-token" };
const settings = (more: object) => artifactSettingsSchema.parse({ type: "s3", bucket: "b1", wait_seconds: 0, ...more });
const listing = (inner = "") => `<ListBucketResult><Name>b1</Name>${inner}</ListBucketResult>`;

/** Answers the check at opening, and then as the script says, repeating its last answer. */
async function scripted(script: RequestListener[], more = {}, env = ENV) {
  const answers: RequestListener[] = [(_, response) => response.end(listing()), ...script];
  const seen = [];
  const server = createServer((request, response) => {
    answers[Math.min(seen.push(request.headers), answers.length) - 1](request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  return { store: await S3ArtifactStore.open(settings({ endpoint, ...more }), env), seen, stop };
}

const refuse = (status: number, code: string) => (request, response) =>
  response
    .writeHead(status, { "x-amz-bucket-region": "eu-west-3" })
    .end(`<Error><Code>${code}</Code><Message>${JSON.stringify(request.headers)}</Message></Error>`);

test("tries again after a busy server and a download that was cut short", async () => {
  const cut = (_, response) => response.writeHead(200, { "content-length": 5 }).write("wh", () => response.destroy());
  const { store } = await scripted([refuse(503, "SlowDown"), cut, (_, response) => response.end("whole")], {
    wait_seconds: 60,
  });
  expect(new TextDecoder().decode(await store.read("file"))).toBe("whole");
});

test.each([
  [500, "InternalError", "storage_unavailable", "Try again later", 2],
  [400, "ExpiredToken", "invalid_config", "AWS_SESSION_TOKEN", 1],
  [403, "AccessDenied", "invalid_config", "may list it", 1],
  [301, "PermanentRedirect", "invalid_config", "artifacts.region to eu-west-3", 1],
  [507, "XMinioStorageFull", "disk_full", "Make room", 1],
  [404, "", "invalid_config", "artifacts.endpoint", 1],
])("reports %d %s as %s, without the keys", async (status, said, code, advice, attempts) => {
  const { store, seen } = await scripted([refuse(status, said)]);
  const error = await store.read("file").catch((thrown) => thrown);
  expect(error).toMatchObject({ code, message: expect.stringContaining(advice) });
  expect(inspect(error, { depth: null })).not.toContain("secret-");
  expect(seen).toHaveLength(1 + attempts);
});

test("a server that has gone is storage_unavailable", async () => {
  const { store, stop } = await scripted([]);
  stop();
  const error = await store.write("file", "x").catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "storage_unavailable", message: expect.stringContaining("ECONNREFUSED") });
  expect(inspect(error, { depth: null })).not.toContain("secret-");
});

test.each([
  ["AWS_SESSION_TOKEN goes with the usual keys", {}, {}, "secret-token"],
  ["a token that the config names wins", { session_token_env: "MINE" }, { MINE: "other" }, "other"],
  ["lasting keys need no token", {}, { AWS_SESSION_TOKEN: undefined }, undefined],
  ["a blank token is none", {}, { AWS_SESSION_TOKEN: "" }, undefined],
  ["Amazon's token does not go with other keys", { access_key_env: "MINE" }, { MINE: "other" }, undefined],
])("%s", async (_, more, env, token) => {
  const [headers] = (await scripted([], more, { ...ENV, ...env })).seen;
  expect(headers["x-amz-security-token"]).toBe(token);
  expect(headers.authorization.includes("x-amz-security-token")).toBe(token !== undefined);
});

test("needs each variable that the config names", async () => {
  await expect(scripted([], { session_token_env: "MY_TOKEN" })).rejects.toThrow("MY_TOKEN is not set");
  await expect(scripted([], { secret_key_env: "MY_SECRET" })).rejects.toThrow("MY_SECRET is not set");
  await expect(scripted([], {}, { ...ENV, AWS_ACCESS_KEY_ID: "a\nb" })).rejects.toThrow("a character that no key has");
});

test("reads a listing that is not URL-encoded, skips folder markers, and knows a web page from a listing", async () => {
  const entries = ["a+b &amp; 1%", "folder/"].map((key) => `<Contents><Key>${key}</Key><Size>0</Size></Contents>`);
  const { store } = await scripted([
    (_, response) => response.end(listing(entries.join(""))),
    (_, response) => response.end("<html>Welcome</html>"),
  ]);
  expect(await listed(store, "")).toEqual({ "a+b & 1%": 0 });
  await expect(listed(store, "")).rejects.toThrow("is not a bucket");
});

test("addresses Amazon by the bucket's host name where it can, and other servers by path", () => {
  expect(bucketUrl(settings({ region: "eu-west-3" }))).toBe("https://b1.s3.eu-west-3.amazonaws.com");
  expect(bucketUrl(settings({ bucket: "a.b" }))).toBe("https://s3.us-east-1.amazonaws.com/a.b");
  expect(bucketUrl(settings({ endpoint: "http://storage:8333/" }))).toBe("http://storage:8333/b1");
});
