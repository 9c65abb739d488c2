// Bundles the programs that start often. Node takes longer to find and compile a thousand small modules than most
// commands take to do their work. The package's exports and the other child processes use tsc's files.
import { readFileSync, writeFileSync } from "node:fs";
import { relative, sep } from "node:path";
import { setFlagsFromString } from "node:v8";
import { build } from "esbuild";
import { BUNDLE, codeCacheOf, compile, run } from "../dist/lifecycle/bundle.js";

/** These packages have native code, or start files of their own, or are large and only for PostgreSQL. */
const EXTERNAL = ["bullmq", "jiti", "libsql", "onnxruntime-node", "pg", "tinypool"];

const COMMON = { bundle: true, platform: "node", target: "node20", external: EXTERNAL, logLevel: "error" };

/** Rewrites the text of the files that match `filter`. */
const rewrite = (filter, loader, change) => ({
  name: `rewrite ${filter}`,
  setup: (bundler) =>
    bundler.onLoad({ filter }, ({ path }) => ({ contents: change(readFileSync(path, "utf8"), path), loader })),
});

const pathFrom = (folder, path) => relative(folder, path).replaceAll(sep, "/");

/** Makes paths relative to a module mean the same in a bundle as in tsc's copy of it. `distUrl` is an expression. */
function keepModuleUrl(source, path, distUrl) {
  const compiled = pathFrom("src", path).replace(/\.ts$/, ".js");
  return source.replaceAll("import.meta.url", `new URL("./${compiled}", ${distUrl}).href`);
}

/** zod's namespace holds its messages in every language. The English ones are imported apart from it. */
const withoutZodLocales = rewrite(/zod[\\/]v4[\\/]locales[\\/]index\.js$/, "js", () => "");

/** Swagger UI serves files from its own folder. */
const keepSwaggerFolder = rewrite(/swagger-ui[\\/](lib[\\/])?\w+\.js$/, "js", (source, path) => {
  const file = `@fastify/${pathFrom("node_modules/@fastify", path)}`;
  return source.replaceAll("__dirname", `require("node:path").dirname(require.resolve("${file}"))`);
});

/** franc indexes its data as it loads, and few commands need it, so it loads at its first call. */
const lazyFranc = {
  name: "lazy franc",
  setup(bundler) {
    const contents = ["franc", "francAll"]
      .map((name) => `export const ${name} = (...args) => require("franc/index.js").${name}(...args);`)
      .join("\n");
    bundler.onResolve({ filter: /^franc$/ }, ({ path }) => ({ path, namespace: "lazy" }));
    bundler.onLoad({ filter: /^franc$/, namespace: "lazy" }, () => ({ contents, resolveDir: "." }));
  },
};

/** What each program runs. The last is only for the build: it loads what most commands need, and does nothing. */
const PROGRAMS = {
  main: ["main.ts"],
  "private-server": ["private-server.ts"],
  "warm-up": [
    "adapters/cli/cli.ts",
    "lifecycle/private-server/attach.ts",
    "adapters/client/client.ts",
    "app/config/load-config.ts",
  ],
};
const branches = Object.entries(PROGRAMS).map(
  ([name, files]) => `if (program === "${name}") { ${files.map((file) => `require("./${file}");`).join(" ")} }`,
);

// The command and the private server are one script. Only a script, not a module, can be run from a code cache.
const { outputFiles } = await build({
  ...COMMON,
  stdin: { contents: branches.join("\n"), resolveDir: "src" },
  write: false,
  format: "cjs",
  banner: { js: "(function (program, require, importPackage, distUrl) {" },
  footer: { js: "})" },
  minifyWhitespace: true,
  lineLimit: 120,
  // `String.raw` would keep the escapes that are added below.
  supported: { "template-literal": false },
  plugins: [
    rewrite(/\.ts$/, "ts", (source, path) =>
      keepModuleUrl(source, path, "distUrl").replace(/\bimport\("(?!\.)/g, 'importPackage("'),
    ),
    withoutZodLocales,
    keepSwaggerFolder,
    lazyFranc,
  ],
});
// esbuild escapes all but regular expressions and comments. ASCII is read many times as fast as UTF-8.
const escapeUnit = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
writeFileSync(BUNDLE, outputFiles[0].text.replace(/[\u0080-\uffff]/g, escapeUnit));

for (const name of ["main", "private-server"]) {
  const source = `#!/usr/bin/env node\nimport { runBundled } from "./lifecycle/bundle.js";\n\nrunBundled("${name}");\n`;
  writeFileSync(`dist/${name}.js`, source, { mode: 0o755 });
}

// V8 compiles a function at its first call, and a cache holds those compiled so far. A command calls few of them.
const forCommands = compile();
run(forCommands, "warm-up");
writeFileSync(codeCacheOf("main"), forCommands.createCachedData());

// A server calls many, so it gets them all. V8 uses a cache only under the flags that it was saved under.
setFlagsFromString("--no-lazy");
setFlagsFromString("--no-compilation-cache");
const forServers = compile();
setFlagsFromString("--lazy");
setFlagsFromString("--compilation-cache");
writeFileSync(codeCacheOf("private-server"), forServers.createCachedData());

// These processes run under V8 flags of their own, so the cache would not serve them.
for (const entry of ["app/composition/pool-process", "adapters/engine/process/child"]) {
  const distUrl = `new URL("${"../".repeat(entry.split("/").length - 1)}", import.meta.url)`;
  await build({
    ...COMMON,
    entryPoints: [`src/${entry}.ts`],
    outfile: `dist/${entry}.js`,
    format: "esm",
    // The CommonJS packages among the imports call `require`, which an ES module lacks.
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
    plugins: [rewrite(/\.ts$/, "ts", (source, path) => keepModuleUrl(source, path, distUrl)), withoutZodLocales],
  });
}
