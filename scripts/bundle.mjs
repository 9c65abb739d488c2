// Builds dist/main.js as a bundle. Node takes longer to find and link a thousand small modules than most
// commands take to do their work. So are the private server and what the process pool runs. The package's
// exports and the engine's processes use tsc's files.
import { readFileSync } from "node:fs";
import { relative, sep } from "node:path";
import { build } from "esbuild";

/** Loaded at every start, made of many files, and reading none of their own. Everything else stays in node_modules. */
const INLINED = [
  "@bufbuild/protobuf",
  "@exodus/bytes",
  "@huggingface/jinja",
  "@opentelemetry/api",
  "ajv",
  "ajv-formats",
  "fastify",
  "fastify-type-provider-zod",
  "franc",
  "inversify",
  "kysely",
  "undici",
  "yaml",
  "zod",
];

/** So that paths relative to a module mean the same in the bundle as in tsc's copy of it. */
const keepModuleUrls = {
  name: "keep-module-urls",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const compiled = relative("src", path).replaceAll(sep, "/").replace(/\.ts$/, ".js");
      const url = `new URL("./${compiled}", import.meta.url).href`;
      return { contents: readFileSync(path, "utf8").replaceAll("import.meta.url", url), loader: "ts" };
    });
  },
};

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
await build({
  entryPoints: ["src/main.ts", "src/private-server.ts", "src/app/composition/pool-process.ts"],
  outdir: "dist",
  chunkNames: "main-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
  // The CommonJS packages among them call `require`, which an ES module lacks.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  plugins: [keepModuleUrls],
  logLevel: "error",
});
