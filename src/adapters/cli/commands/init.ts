import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { CliContext } from "../context.ts";

const TEMPLATE = fileURLToPath(new URL("../../../../templates/project", import.meta.url));
/** Template files that are stored without their leading dot, because npm leaves a .gitignore out of a package. */
const DOTFILES = ["gitignore", "env.example"];

export function addInitCommand(program: Command, context: CliContext): void {
  program
    .command("init")
    .description("write a small working project: a persona, pipelines, a training spec and an eval")
    .argument("[dir]", "the folder to write to; existing files are kept", ".")
    .action(async (folder: string) => {
      const { output } = context;
      const written: string[] = [];
      const kept: string[] = [];
      for (const source of await templateFiles()) {
        const name = DOTFILES.includes(source) ? `.${source}` : source;
        const isNew = await writeIfAbsent(join(folder, name), await readFile(join(TEMPLATE, source)));
        (isNew ? written : kept).push(name);
      }
      if (kept.includes(".gitignore")) output.warn("Check that your .gitignore lists .env and .tunesmith/.");
      const guide = kept.includes("README.md") ? join(TEMPLATE, "README.md") : join(folder, "README.md");
      const lines = [
        ...written.map((name) => `wrote  ${join(folder, name)}`),
        ...kept.map((name) => `kept   ${join(folder, name)}`),
        `\nThe commands to run next are in ${guide}`,
      ];
      output.result({ folder, written, kept }, lines.join("\n"));
    });
}

async function templateFiles(): Promise<string[]> {
  const entries = await readdir(TEMPLATE, { recursive: true, withFileTypes: true });
  return entries
    .flatMap((entry) => (entry.isFile() ? relative(TEMPLATE, join(entry.parentPath, entry.name)) : []))
    .sort();
}

/** Returns false, and writes nothing, if the file already exists. */
async function writeIfAbsent(path: string, content: Uint8Array): Promise<boolean> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content, { flag: "wx" });
    return true;
  } catch (cause) {
    const { code, syscall } = cause as NodeJS.ErrnoException;
    if (code === "EEXIST" && syscall === "open") return false;
    const message = `Cannot write ${path} (${messageOf(cause)}). Name a folder that is new, or that you can write to.`;
    throw new TunesmithError("invalid_request", message, { cause });
  }
}
