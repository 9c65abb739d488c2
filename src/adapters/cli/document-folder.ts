import { statSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { extname, join } from "node:path";
import { groupBy } from "../../domain/collections.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { encodingOf, knownEncoding, StrictTextDecoder, TextDecodeError } from "../../domain/text/decode.ts";

const EXTENSIONS = [".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".asciidoc", ".org", ".tex", ".pod"];
const FILES_NAMED = 5;

const SKIPPED = {
  hidden: "hidden files and node_modules",
  other: `files that are not ${EXTENSIONS.slice(0, 6).join(", ")} or the like`,
  binary: "binary files",
  empty: "empty files",
  special: "broken links, links to folders and special files",
};
type SkipReason = keyof typeof SKIPPED;

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    // The caller goes on to open the path as a file, and explains why that fails.
    return false;
  }
}

/** The documents at any depth of a folder on the user's machine, as the rows `{path, text}`. */
export class DocumentFolder {
  /** The documents' paths within the folder, in the order of their rows, which is the same on every system. */
  readonly paths: string[] = [];
  private readonly skipped: { path: string; reason: SkipReason }[] = [];
  private readonly faults: string[] = [];

  private constructor(
    private readonly root: string,
    private readonly encoding: string | undefined,
  ) {}

  /** Finds and checks every document, so that all unreadable ones are named before anything is uploaded. */
  static async open(root: string, encoding: string | undefined, signal: AbortSignal): Promise<DocumentFolder> {
    const folder = new DocumentFolder(root, encoding && knownEncoding(encoding));
    await folder.walk("", signal);
    const { faults, paths } = folder;
    if (faults.length > 0) {
      const more = faults.length > FILES_NAMED ? [`${faults.length - FILES_NAMED} more files cannot be read.`] : [];
      throw new TunesmithError("invalid_data", [...faults.slice(0, FILES_NAMED), ...more].join("\n"));
    }
    if (paths.length > 0) return folder;
    const advice = "Put text or Markdown files in it, or name one file of rows.";
    throw new TunesmithError(
      "invalid_data",
      [`The folder ${root} has no documents. ${advice}`, ...folder.notes()].join("\n"),
    );
  }

  /** One line of JSON for each document. Only one file is in memory at a time. */
  async *jsonLines(): AsyncGenerator<Buffer> {
    for (const path of this.paths) {
      const text = this.decode(await readFile(join(this.root, path)));
      yield Buffer.from(`${JSON.stringify({ path, text })}\n`);
    }
  }

  /** Says what was skipped, and why. */
  notes(): string[] {
    return Array.from(
      groupBy(this.skipped, ({ reason }) => reason),
      ([reason, files]) => {
        const names = files.slice(0, FILES_NAMED).map(({ path }) => path);
        const more = files.length > FILES_NAMED ? ` and ${files.length - FILES_NAMED} more` : "";
        return `Skipped ${SKIPPED[reason]}: ${names.join(", ")}${more}`;
      },
    );
  }

  private async walk(folder: string, signal: AbortSignal): Promise<void> {
    const entries = await readdir(join(this.root, folder), { withFileTypes: true }).catch((error) => {
      this.faults.push(`${join(this.root, folder)}: ${messageOf(error)}`);
      return [];
    });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      signal.throwIfAborted();
      const path = folder + entry.name;
      if (entry.name.startsWith(".") || entry.name === "node_modules") this.skipped.push({ path, reason: "hidden" });
      else if (entry.isDirectory()) await this.walk(`${path}/`, signal);
      else await this.check(path).catch((error) => this.faults.push(`${join(this.root, path)}: ${explain(error)}`));
    }
  }

  private async check(path: string): Promise<void> {
    const reason = await this.reasonToSkip(join(this.root, path));
    if (reason) this.skipped.push({ path, reason });
    else this.paths.push(path);
  }

  private async reasonToSkip(file: string): Promise<SkipReason | undefined> {
    const extension = extname(file).toLowerCase();
    const isNamedAsText = EXTENSIONS.includes(extension);
    // README and Apache-2.0 are documents too. Programs have such names as well, and are recognised by their bytes.
    if (!isNamedAsText && !/^(\.\d+)?$/.test(extension)) return "other";
    if (!(await stat(file).catch(() => undefined))?.isFile()) return "special";
    const bytes = await readFile(file);
    if (!isNamedAsText && encodingOf(bytes) === "utf-8" && bytes.includes(0)) return "binary";
    return this.decode(bytes) === "" ? "empty" : undefined;
  }

  /** A folder's files come from many editors, so the named encoding is only for those that are not UTF-8. */
  private decode(bytes: Uint8Array): string {
    const read = (encoding?: string): string => {
      const decoder = new StrictTextDecoder(encodingOf(bytes, encoding));
      return (decoder.decode(bytes) + decoder.decode()).trimEnd().replace(/^\s*\n/, "");
    };
    try {
      return read();
    } catch (error) {
      if (this.encoding === undefined) throw error;
      return read(this.encoding);
    }
  }
}

function explain(error: unknown): string {
  if (!(error instanceof TextDecodeError)) return messageOf(error);
  return `Line ${error.line}: ${error.message} Save it as UTF-8, or name its encoding, as in --encoding windows-1252.`;
}
