import type { PromptRelease } from "../domain/models/prompts.ts";

/** Stores the released versions of prompts, and the history of each prompt's alias. Nothing is cached. */
export interface ReleaseStore {
  list(): Promise<Pick<PromptRelease, "name" | "version">[]>;
  find(name: string, version: string): Promise<PromptRelease | undefined>;
  /** Stores a release atomically. Returns false, and changes nothing, if that version exists. */
  add(release: PromptRelease): Promise<boolean>;
  /** Lists the versions that a prompt's alias has pointed to, ending with the present one. */
  promoted(name: string): Promise<string[]>;
  /** The path of the project file that records which version a prompt's alias points to. */
  aliasPath(name: string): string;
  setPromoted(name: string, versions: readonly string[]): Promise<void>;
}
