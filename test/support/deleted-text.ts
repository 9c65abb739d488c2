import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import type { Container } from "inversify";
import { expect } from "vitest";
import { TarArchive } from "../../src/adapters/formats/tar-archive.ts";
import { backUpTo } from "../../src/app/composition/backup.ts";
import { configFile, fakeProvider } from "./chat-providers.ts";
import { scratchFolder } from "./scratch-folder.ts";
import { serve } from "./service.ts";

export const MARKED_EVAL = {
  kind: "eval",
  model: "echo",
  dataset: "rows",
  columns: { input: "q" },
  scorers: [{ type: "rubric", model: "echo", prompt: "Is it good?" }],
  cache: true,
};
export const MARKED_PIPELINE = {
  kind: "pipeline",
  source: { documents: ["notes.md"] },
  steps: [{ type: "generate", model: "echo", prompt: "{{ text }}", as: "summary" }],
  output: "summaries",
  cache: true,
};

/** A service with a judged eval, v001, and a pipeline, p001, whose inputs and replies all hold the word MARKER. */
export async function markedRuns(overrides: string[] = []) {
  const provider = await fakeProvider("openai", ({ messages }) =>
    messages[0].content.includes("<reply>")
      ? "<analysis>MARKER in a judgment</analysis><score>5</score>"
      : "MARKER in a reply",
  );
  const config = configFile({ providers: { a: provider.settings }, models: { echo: { provider: "a", model: "m" } } });
  writeFileSync(join(dirname(config), "notes.md"), "MARKER in a document");
  let container: Container;
  const api = await serve({ configFile: config, overrides, rebind: (bound) => (container = bound) });
  const rows = [1, 10, 2000].map((length) => JSON.stringify({ q: "MARKER in a row. ".repeat(length) }));
  await api.upload("rows", rows.join("\n"));
  for (const spec of [MARKED_EVAL, MARKED_PIPELINE]) expect((await api.run(spec)).error).toBeNull();

  async function remove(...paths: string[]) {
    for (const path of paths) expect((await fetch(`${api.url}/v1/${path}`, { method: "DELETE" })).status).toBe(204);
  }
  const deleteAll = () => remove("runs/v001", "datasets/rows", "datasets/summaries", "runs/p001");
  return { api, container, provider, remove, deleteAll };
}

/** Makes a backup, and gives all its entries, unpacked. */
export async function textOfBackup(config, dataDir: string) {
  const file = join(scratchFolder(), "backup.tar");
  await backUpTo(file, config, dataDir, () => {});
  const { entries, read } = await new TarArchive(file).verify(() => {});
  let text = "";
  for (const name of entries.keys()) {
    const content = await read(name);
    text += Buffer.from(name.endsWith(".gz") ? gunzipSync(content) : content).toString();
  }
  return text;
}

const SEARCH = `for (const name of fs.readdirSync(".", { recursive: true }))
  if (fs.statSync(name).isFile() && fs.readFileSync(name).includes(process.argv[1])) console.log(name)`;

/** In another process, since closing a file here would free the locks that SQLite holds on it. */
export const filesWith = (text, cwd) => execFileSync(process.execPath, ["-e", SEARCH, text], { cwd, encoding: "utf8" });
