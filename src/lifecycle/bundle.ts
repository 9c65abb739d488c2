/** Runs the script that scripts/bundle.mjs builds, from the bytecode that V8 compiled at that time. */
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";

const DIST_URL = new URL("..", import.meta.url);
export const BUNDLE = fileURLToPath(new URL("bundle.cjs", DIST_URL));
/** Bytecode is only for the build of Node that compiled it. Any other finds no cache, and compiles the script. */
export const CODE_CACHE = `${BUNDLE}.${process.version}-${process.platform}-${process.arch}.cache`;

export function compile(cachedData?: Buffer): Script {
  const source = `(function (program, require, importPackage, distUrl) {${readFileSync(BUNDLE, "utf8")}\n})`;
  return new Script(source, { filename: BUNDLE, cachedData });
}

export function runBundled(program: string): void {
  const run = compile(existsSync(CODE_CACHE) ? readFileSync(CODE_CACHE) : undefined).runInThisContext();
  // A script that comes from a cache cannot call `import()` itself.
  run(program, createRequire(BUNDLE), (name: string) => import(name), DIST_URL);
}
