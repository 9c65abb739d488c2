/** Installs HEAD outside the checkout, as users would. TUNESMITH_REAL_DEMO=1 runs the demo on the real model. */

import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";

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
  beforeAll(async () => {
    const clone = join(scratch, "clone");
    await run(scratch, "git", "clone", "--quiet", ROOT, clone);
    await run(clone, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund");
    const tarball = (await run(clone, "npm", "pack", "--silent")).trim().split("\n").at(-1);
    project = await install("packed", "--ignore-scripts", join(clone, tarball), "typescript@6", "@types/node@20");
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
});

test("from a git URL, the demo works, and no binary was fetched or compiled", async () => {
  const project = await install("from-git", `git+${pathToFileURL(ROOT)}`);
  await expectDemoToWork(project);
  const files = readdirSync(join(project, "node_modules"), { recursive: true });
  expect(files.filter((file) => /providers_cuda|msgpackr-extract.build/.test(file))).toEqual([]);
});
