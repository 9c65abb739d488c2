import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import type { FileReadOptions } from "../../domain/data/datasets/import-export.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { CONFIG_FILE, DATA_DIR } from "../../domain/operations/storage/project-layout.ts";
import type { StartPrivateServer } from "../../lifecycle/private-server/protocol.ts";
import type { TunesmithClient } from "../client/client.ts";
import { uploadOptionsOf } from "./arguments.ts";
import { CliOutput, type Terminal } from "./output.ts";

const NO_WORKERS = "No worker is connected to the database, so runs will wait. Start one with: tunesmith worker";

export interface GlobalOptions {
  readonly server?: string;
  readonly dataDir?: string;
  readonly config?: string;
  readonly json?: boolean;
}

/** What a command is given once it has a server: the API client, and the means to print and to read files. */
export interface ServerConnection {
  readonly client: TunesmithClient;
  readonly output: CliOutput;
  readonly terminal: Terminal;
  /** How the command's local data files are to be read. */
  readonly fileOptions: FileReadOptions;
}

/** The state that all commands share. The client and the service are imported on first use, to keep `--help` fast. */
export class CliContext {
  private fileOptions: FileReadOptions = {};

  constructor(
    private readonly program: Command,
    readonly terminal: Terminal,
    private readonly startServer: StartPrivateServer,
  ) {
    program.hook("preAction", (_, command) => {
      this.fileOptions = uploadOptionsOf(command);
    });
  }

  /**
   * The global options. The config and the data folder default to those of the project that encloses the working
   * folder.
   */
  get options(): GlobalOptions {
    const typed: GlobalOptions = this.program.opts();
    const root = enclosingProject(process.cwd());
    if (root === undefined) return typed;
    return { config: join(root, CONFIG_FILE), dataDir: join(root, DATA_DIR), ...typed };
  }

  /** The options for a command that opens the storage directly. Throws if `--server` was given. */
  get localOptions(): { dataDir: string; config?: string } {
    const { server, dataDir = DATA_DIR, config } = this.options;
    if (server === undefined) return { dataDir: resolve(dataDir), config };
    const advice = "Leave out --server, and run it beside the service, with the same --config and --data-dir.";
    throw new TunesmithError("invalid_request", `This command does not go through a server. ${advice}`);
  }

  /** The folder that holds the config. */
  get projectDir(): string {
    return dirname(this.options.config ?? ".");
  }

  get output(): CliOutput {
    return new CliOutput(this.terminal, this.program.opts().json === true);
  }

  /**
   * Runs `work` against a server: the one given by `--server`, else the one that holds the data folder, else a new
   * private server that other commands can share.
   */
  async connect(work: (connection: ServerConnection) => Promise<void>): Promise<void> {
    const { server, dataDir = DATA_DIR, config } = this.options;
    if (server !== undefined) return work(await this.connectionTo(server));

    const { attachToServer } = await import("../../lifecycle/private-server/attach.ts");
    const start: StartPrivateServer = (options) => {
      const starting = this.startServer(options);
      // Loads the client while the server starts. `connectionTo` reports a failure to load it.
      loadClient().catch(() => {});
      return starting;
    };
    const { url, key, started, detach } = await attachToServer(
      { dataDir: resolve(dataDir), configFile: config },
      {
        start,
        signal: this.terminal.interrupted,
        onLongWait: () => this.output.note(`Waiting for the server of ${dataDir} to take requests.`),
      },
    );
    try {
      if (started && !started.hasWorkers) this.output.warn(NO_WORKERS);
      if (!started && this.program.opts().config !== undefined)
        this.output.warn(`--config is ignored: ${url} holds the data folder and has its own.`);
      await work(await this.connectionTo(url, key));
    } finally {
      await detach();
    }
  }

  /** The data folder's own API key is preferred, so that a revoked key in .env cannot lock the folder's owner out. */
  private async connectionTo(url: string, folderKey?: string): Promise<ServerConnection> {
    const [{ createClient }, { loadConfig }] = await loadClient();
    const { terminal, output, fileOptions } = this;
    const { env } = loadConfig({ file: this.options.config, env: terminal.env });
    terminal.interrupted.throwIfAborted();
    // The data folder's server runs on this machine, whatever address it listens on, so its key never goes to a proxy.
    const proxyEnv = this.options.server === undefined ? {} : env;
    const client = createClient({ url, apiKey: folderKey ?? env.TUNESMITH_API_KEY, env: proxyEnv });
    return { client, output, terminal, fileOptions };
  }
}

function loadClient() {
  return Promise.all([import("../client/client.ts"), import("../../app/config/load-config.ts")]);
}

/**
 * Finds the nearest folder above `start` that has a config file, unless `start` is a project itself. A folder with its
 * own data folder counts as a project, so that the runs made there stay visible.
 */
function enclosingProject(start: string): string | undefined {
  if (existsSync(join(start, DATA_DIR))) return undefined;
  for (let folder = start; ; folder = dirname(folder)) {
    const config = statSync(join(folder, CONFIG_FILE), { throwIfNoEntry: false });
    if (config) return folder !== start && isTrusted(config.uid) ? folder : undefined;
    if (folder === dirname(folder)) return undefined;
  }
}

/**
 * Only a config owned by the user or by root is trusted, because a config can name programs to run and anyone can leave
 * one in a shared folder such as /tmp.
 */
function isTrusted(owner: number): boolean {
  return owner === 0 || owner === process.getuid?.();
}
