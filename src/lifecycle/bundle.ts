/** Runs the script that scripts/bundle.mjs builds, from the bytecode that V8 compiled at that time. */
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";

const DIST_URL = new URL("..", import.meta.url);
export const BUNDLE = fileURLToPath(new URL("bundle.js", DIST_URL));

/** Bytecode is only for the build of Node that compiled it. Any other finds no cache, and compiles the script. */
export function codeCacheOf(program: string): string {
  return fileURLToPath(new URL(`${program}.${process.version}-${process.platform}-${process.arch}.cache`, DIST_URL));
}

export function compile(cachedData?: Buffer): Script {
  return new Script(readFileSync(BUNDLE, "latin1"), { filename: BUNDLE, cachedData });
}

export function run(script: Script, program: string): void {
  // A script that comes from a cache cannot call `import()` itself.
  script.runInThisContext()(program, createRequire(BUNDLE), (name: string) => import(name), DIST_URL);
}

export function runBundled(program: string): void {
  const cache = codeCacheOf(program);
  run(compile(existsSync(cache) ? readFileSync(cache) : undefined), program);
  // Node 20 optimizes code so early that a short run spends a third of its CPU time on that. Later versions lack the
  // first flag. These are set last, because V8 refuses its own modules' caches under other flags.
  if (process.version.startsWith("v20.")) {
    setFlagsFromString("--interrupt-budget=500000");
    setFlagsFromString("--wasm-tiering-budget=1000000000");
  }
}
