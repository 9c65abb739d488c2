import type { PromptRelease } from "../domain/models/prompts.ts";

/** Prompts' releases, and what each prompt's alias has stood for. Nothing is cached. */
export interface ReleaseStore {
  list(): Promise<Pick<PromptRelease, "name" | "version">[]>;
  find(name: string, version: string): Promise<PromptRelease | undefined>;
  /** Whole or not at all. False, with nothing changed, if that version exists. */
  add(release: PromptRelease): Promise<boolean>;
  /** The versions that the alias has stood for, ending with the present one. */
  promoted(name: string): Promise<string[]>;
  /** The file in the project that changes when the alias moves. */
  aliasPath(name: string): string;
  setPromoted(name: string, versions: readonly string[]): Promise<void>;
}
