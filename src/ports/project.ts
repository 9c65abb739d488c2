/** What a module that the config names is called with, if its default export is a function. */
export interface ModuleContext<Options = Readonly<Record<string, unknown>>> {
  /** The `options` of its entry in the config. */
  readonly options: Options;
  /** The value of the variable that `api_key_env` names, from the environment or .env. */
  readonly apiKey: string | undefined;
}

export interface ProjectModule {
  readonly exports: Readonly<Record<string, unknown>>;
  /** A hash of the module's text and of the files that it imports, apart from installed packages. */
  readonly hash: string;
  /** The paths of the module and of the project files that it imports. */
  readonly files: readonly string[];
}

/**
 * Reads the user's project folder, which holds the config. Paths are relative to that folder, with forward slashes, and
 * one that is missing or leads outside it fails with `invalid_config`. Nothing is cached, so an edit shows in the next
 * call.
 */
export interface Project {
  /** Lists the names of the files directly in a folder, sorted. The list is empty if the folder does not exist. */
  list(folder: string): Promise<string[]>;
  /**
   * Lists the paths of all files under a folder, sorted and without hidden files or folders. A file's path lists only
   * itself.
   */
  walk(path: string): Promise<string[]>;
  read(path: string): AsyncIterable<Uint8Array>;
  /** Runs a TypeScript or JavaScript file, which may import "tunesmith" without installing it. */
  load(path: string): Promise<ProjectModule>;
}
