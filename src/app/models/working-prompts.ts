import { buffer } from "node:stream/consumers";
import { inject, injectable } from "inversify";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { documentsUsed, renderTemplate } from "../../domain/models/prompt-template.ts";
import { type BuiltPrompt, DEV_VERSION, promptRefSchema } from "../../domain/models/prompts.ts";
import { decodeText } from "../../domain/text/decode.ts";
import type { Project } from "../../ports/project.ts";
import { ProcessOffloader } from "../process-pool/offloader.ts";
import { textHash, tidyText } from "../project/document-text.ts";
import { TOKENS } from "../tokens.ts";

const RENDER_MS = 2000;
const TEXT_FILE = /^(?<name>[^._~].*?)(\.(md|markdown|txt)(\.j2|\.jinja)?|\.j2|\.jinja)$/i;

/** Builds `dev` prompts from `prompts/` and `documents/`. Names are matched against listings, never used as paths. */
@injectable()
export class WorkingPrompts {
  constructor(
    @inject(TOKENS.project) private readonly project: Project,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
  ) {}

  /** The names of all prompts, including their variants. */
  async names(): Promise<string[]> {
    return [...(await this.filesIn("prompts")).keys()].filter((name) => name.toLowerCase() !== "readme").sort();
  }

  async build(name: string): Promise<BuiltPrompt> {
    const { path, text: source } = await this.read(name, await this.filesIn("prompts"));
    const files = await this.filesIn("documents");
    const names = await inFile(path, () => {
      if (promptRefSchema.safeParse(`${name}@${DEV_VERSION}`).success) return documentsUsed(source, [...files.keys()]);
      throw new Error("name the file NAME.md or NAME.VARIANT.md, with lower-case letters, digits, - and _.");
    });
    const used = await Promise.all(names.map((document) => this.read(document, files)));
    const texts = Object.fromEntries(used.map((each) => [each.name, each.text]));
    const text = await inFile(path, async () => {
      const rendered = await this.offloader.run(renderTemplate, [source, texts], { timeoutMs: RENDER_MS });
      if (rendered === undefined) throw new Error(`it takes over ${RENDER_MS / 1000} s to build. Shorten its loops.`);
      return rendered;
    });
    if (text === "") throw new TunesmithError("invalid_config", `${path} builds an empty prompt. Write some text.`);
    const documents = Object.fromEntries(used.map((each) => [each.path, textHash(each.text)]));
    return { name, hash: textHash(text), template: path, documents, text };
  }

  private async filesIn(folder: string): Promise<Map<string, string[]>> {
    const paths = new Map<string, string[]>();
    for (const file of await this.project.list(folder)) {
      // Normalise the name, because macOS may store accented letters in decomposed form.
      const name = TEXT_FILE.exec(file.normalize("NFC"))?.groups?.name;
      if (name !== undefined) paths.set(name, [...(paths.get(name) ?? []), `${folder}/${file}`]);
    }
    return paths;
  }

  private async read(
    name: string,
    files: Map<string, string[]>,
  ): Promise<{ name: string; path: string; text: string }> {
    const [path, twin] = files.get(name) ?? [];
    if (!path) throw new TunesmithError("not_found", `There is no template for "${name}". Add prompts/${name}.md.`);
    if (twin) throw new TunesmithError("invalid_config", `${path} and ${twin} are both called "${name}". Rename one.`);
    const bytes = await buffer(this.project.read(path));
    return inFile(path, () => {
      const text = decodeText(bytes);
      if (text.trim() === "") throw new Error("the file is empty. Write some text in it, or delete it.");
      return { name, path, text: tidyText(text) };
    });
  }
}

async function inFile<T>(path: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw new TunesmithError("invalid_config", `${path}: ${messageOf(cause)}`, { cause });
  }
}
