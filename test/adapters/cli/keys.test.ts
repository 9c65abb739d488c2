import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { project } from "./run-cli.ts";

it("makes, lists and revokes keys, and lets the folder's owner in whatever .env holds", async () => {
  const { run, json, path } = project({ "tunesmith.yaml": "" });
  const made = await run("keys", "create", "ann");
  expect(made).toMatchObject({ stdout: expect.stringMatching(/^tml-\w+\n$/), stderr: expect.stringContaining("k001") });
  expect(await json("keys", "create", "wall", "--read-only")).toMatchObject({ id: "k002", access: "read" });
  expect((await run("keys", "revoke", "ann")).stdout).toBe("Revoked k001 (ann).\n");
  expect((await run("keys", "revoke", "ann")).code).toBe(2);

  writeFileSync(path(".env"), `TUNESMITH_API_KEY=${made.stdout}`);
  const listed = await run("keys", "list", "--config", path("tunesmith.yaml"));
  expect(listed.stdout).toMatch(/k002 +wall +read-only .* -\nk001 +ann +full .*\d\n$/);
  expect((await run("keys", "revoke", "k002")).stderr).toContain("the last stored key");
  expect(existsSync(path("data/server-key"))).toBe(false);
});

it("keeps keys out of a server's log, and the folder's key from other users", async () => {
  const { run, path } = project();
  const args = [
    "--import",
    "tsx",
    "src/main.ts",
    "serve",
    "--port",
    "0",
    "--data-dir",
    path("data"),
    "log.level=debug",
  ];
  const child = spawn(process.execPath, args, { env: { ...process.env, TUNESMITH_API_KEY: "open sesame" } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const log = text(child.stderr);
  const [url] = /http:\S+/.exec(String(await once(child.stdout, "data")));
  if (process.platform !== "win32") expect(statSync(path("data/server-key")).mode & 0o777).toBe(0o600);

  const key = (await run("keys", "create", "ann")).stdout.trim();
  for (const each of [key, "open sesame"]) {
    const headers = { authorization: `Bearer ${each}`, "x-api-key": each };
    expect((await fetch(`${url}/v1/runs?api_key=${each}`, { headers })).status).toBe(400);
  }
  expect((await run("keys", "list", "--server", url)).stderr).toContain("needs a key");
  child.kill("SIGTERM");
  expect((await log).match(/api_key=\[key\]/g)?.length).toBeGreaterThanOrEqual(2);
  expect(await log).not.toMatch(/tml-|sesame/);
});
