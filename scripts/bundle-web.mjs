// Builds the web page into dist/web, where the service finds it.
import { build } from "esbuild";

/** One value imported from a module of schemas would more than double the page, and nothing else would tell. */
const refuseZod = {
  name: "refuse-zod",
  setup(bundler) {
    bundler.onResolve({ filter: /^zod$/ }, () => ({
      errors: [{ text: "The page may import only types from a module that uses zod." }],
    }));
  },
};

await build({
  entryPoints: ["main.tsx", "index.html", "icon.svg"].map((file) => `src/adapters/web/${file}`),
  outdir: "dist/web",
  bundle: true,
  minify: true,
  format: "esm",
  // The first with CSS's light-dark().
  target: ["chrome123", "firefox120", "safari17.5"],
  loader: { ".html": "copy", ".svg": "copy", ".yaml": "text", ".csv": "text" },
  plugins: [refuseZod],
  logLevel: "error",
});
