/** Installs HEAD outside the checkout, as users would. TUNESMITH_REAL_DEMO=1 runs the demo on the real model. */

import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { LOOPBACK_ONLY } from "./support/loopback.ts";

const ROOT = join(import.meta.dirname, "../..");
const DEMO = ["demo", "--json", ...(process.env.TUNESMITH_REAL_DEMO ? [] : ["--offline"])];

const scratch = mkdtempSync(join(tmpdir(), "tunesmith-install-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

// `npm run` passes on the checkout's .npmrc, which a user does not have. The variable is the one in docs/guides/install.md.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(config_(node_options|local_|allow)|package)/.test(name) && name !== "NODE_OPTIONS",
);
const env = { ...Object.fromEntries(inherited), ONNXRUNTIME_NODE_INSTALL: "skip" };

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { stdout, stderr } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  if (program === "npm") expect(stderr).not.toMatch(/EBADENGINE|Unknown \w+ config/);
  return stdout;
}

const tunesmith = (project, ...args) => run(project, join(project, "node_modules/.bin/tunesmith"), ...args);

async function install(name: string, ...args: string[]): Promise<string> {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  await run(project, "npm", "install", "--no-audit", "--no-fund", ...args);
  return project;
}

async function expectDemoToWork(project: string) {
  expect(JSON.parse(await tunesmith(project, ...DEMO)).result.learned).toBe(true);
}

describe("from npm pack, with no install script allowed", () => {
  let project;
  let packed;
  beforeAll(async () => {
    const clone = join(scratch, "clone");
    await run(scratch, "git", "clone", "--quiet", ROOT, clone);
    await run(clone, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund");
    const tarball = (await run(clone, "npm", "pack", "--silent")).trim().split("\n").at(-1);
    packed = join(clone, tarball);
    project = await install("packed", "--ignore-scripts", packed, "typescript@6", "@types/node@20");
  });

  test("the demo works", () => expectDemoToWork(project));

  test("init writes a project, and the web page is there", async () => {
    await tunesmith(project, "init", "made");
    expect(readdirSync(join(project, "made"))).toEqual(expect.arrayContaining([".gitignore", "tunesmith.yaml"]));
    expect(existsSync(join(project, "node_modules/tunesmith/dist/web/index.html"))).toBe(true);
  });

  test("only the packages that docs/guides/install.md names have install scripts", () => {
    const { packages } = JSON.parse(readFileSync(join(project, "package-lock.json"), "utf8"));
    const scripted = Object.keys(packages).filter((path) => packages[path].hasInstallScript);
    expect(scripted).toEqual(["node_modules/msgpackr-extract", "node_modules/onnxruntime-node"]);
  });

  test("a strict TypeScript project compiles against it, and runs", async () => {
    cpSync(join(import.meta.dirname, "consumer"), project, { recursive: true });
    await run(project, join(project, "node_modules/.bin/tsc"));
    expect(JSON.parse(await run(project, process.execPath, "main.js"))).toEqual({
      rows: 2,
      model: "e001-final",
      steps: [0, 1],
      refusal: "not_found",
      internals: "ERR_PACKAGE_PATH_NOT_EXPORTED",
    });
  });

  test("a program embeds the service without vitest, prints nothing of its own, and ends by itself", async () => {
    expect(existsSync(join(project, "node_modules/vitest"))).toBe(false);
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ["embedded.js"], {
      cwd: project,
      env,
      timeout: 50_000,
    });
    expect(stderr).toBe("");
    expect(JSON.parse(stdout)).toEqual({
      score: 1,
      model: "e001-final",
      waiting: "not_ready",
      addedListeners: false,
      children: "",
    });
  });

  test("importing the package loads none of the service", async () => {
    const script = `await import("tunesmith");
      const loaded = Object.keys(process.getBuiltinModule("node:module").createRequire(import.meta.url).cache);
      console.log(JSON.stringify(loaded.filter((path) => /fastify|libsql|pino|reflect-metadata/.test(path))));`;
    expect(await run(project, process.execPath, "--input-type=module", "-e", script)).toBe("[]\n");
  });

  test("the library's example compiles, passes its tests with only loopback, and fails tsc on a misspelt key", async () => {
    const example = await install("example", "--ignore-scripts", packed, "vitest@4", "typescript@6", "@types/node@20");
    cpSync(join(example, "node_modules/tunesmith/examples/library"), example, { recursive: true });
    const [tsc, vitest] = ["tsc", "vitest"].map((name) => join(example, "node_modules/.bin", name));
    await run(example, tsc);
    const report = JSON.parse(await run(example, "unshare", ...LOOPBACK_ONLY, vitest, "run", "--reporter=json"));
    expect(report).toMatchObject({ success: true, numPassedTests: 7, numTotalTests: 7 });

    writeFileSync(join(example, "tickets.csv"), "text,team\nCharged twice,billing\nHello,accounts\n");
    writeFileSync(
      join(example, "eval.yaml"),
      "{ kind: eval, model: 'keywords:v1', dataset: tickets.csv, columns: { input: text, target: team }, scorers: [is_team] }",
    );
    expect(JSON.parse(await tunesmith(example, "eval", "run", "eval.yaml", "--json")).result.scores.is_team.mean).toBe(
      0.5,
    );

    const file = join(example, "tickets.test.ts");
    writeFileSync(file, readFileSync(file, "utf8").replace("epochs:", "epoks:"));
    await expect(run(example, tsc)).rejects.toThrow(/'epoks' does not exist/);
  });
});

test("from a git URL, the demo works, and no binary was fetched or compiled", async () => {
  const project = await install("from-git", `git+${pathToFileURL(ROOT)}`);
  await expectDemoToWork(project);
  const files = readdirSync(join(project, "node_modules"), { recursive: true });
  expect(files.filter((file) => /providers_cuda|msgpackr-extract.build/.test(file))).toEqual([]);
});
