import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { copyFile, mkdir, readFile, rename, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { COMMIT } from "./hub-client.ts";

/** One model's folder in the cache, laid out as Python's huggingface_hub reads and writes it. */
export class RepoCache {
  private readonly root: string;

  constructor(cacheFolder: string, repo: string) {
    this.root = join(cacheFolder, `models--${repo.replace("/", "--")}`);
  }

  snapshot(commit: string): string {
    return join(this.root, "snapshots", commit);
  }

  blob(hash: string): string {
    return join(this.root, "blobs", hash);
  }

  /** The commit that a branch or tag pointed to when it was last fetched. */
  async commitOf(revision: string): Promise<string | undefined> {
    if (COMMIT.test(revision)) return revision;
    const commit = (await readFile(join(this.root, "refs", revision), "utf8").catch(() => "")).trim();
    return COMMIT.test(commit) ? commit : undefined;
  }

  async setRef(revision: string, commit: string): Promise<void> {
    if ((await this.commitOf(revision)) === commit) return;
    await this.writeAtomically(join(this.root, "refs", revision), (draft) => writeFile(draft, commit));
  }

  has(commit: string, path: string): boolean {
    return existsSync(join(this.snapshot(commit), path));
  }

  async link(commit: string, path: string, hash: string): Promise<void> {
    const entry = join(this.snapshot(commit), path);
    // Windows allows symbolic links only in developer mode, so the file is copied there, as huggingface_hub does.
    await this.writeAtomically(entry, (draft) =>
      symlink(relative(dirname(entry), this.blob(hash)), draft).catch(() => copyFile(this.blob(hash), draft)),
    );
  }

  /** Whether the commit is known not to have the file, as opposed to the file not having been downloaded yet. */
  isAbsent(commit: string, path: string): boolean {
    return existsSync(join(this.root, ".no_exist", commit, path));
  }

  async markAbsent(commit: string, path: string): Promise<void> {
    if (this.isAbsent(commit, path)) return;
    // The marker only saves a later lookup, so a failure to write it, as in a read-only cache, is ignored.
    await this.writeAtomically(join(this.root, ".no_exist", commit, path), (draft) => writeFile(draft, "")).catch(
      () => {},
    );
  }

  private async writeAtomically(path: string, write: (draft: string) => Promise<void>): Promise<void> {
    const draft = join(this.root, `.${randomUUID()}.tmp`);
    await mkdir(dirname(path), { recursive: true });
    await write(draft);
    await rename(draft, path);
  }
}
