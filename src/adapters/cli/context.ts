import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import type { FileOptions } from "../../domain/data/datasets/import-export.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { CONFIG_FILE, DATA_DIR } from "../../domain/operations/storage/project-layout.ts";
import type { StartPrivateServer } from "../../lifecycle/private-server/protocol.ts";
import type { TunesmithClient } from "../client/client.ts";
import { enclosingProject } from "./find-project.ts";
import { Output, type Terminal } from "./output.ts";
import { uploadOptionsOf } from "./upload-options.ts";

const NO_WORKERS = "No worker is connected to the database, so runs will wait. Start one with: tunesmith worker";

export interface GlobalOptions {
  readonly server?: string;
  readonly dataDir?: string;
  readonly config?: string;
  readonly json?: boolean;
}

/** What a command works with once it has a server. */
export interface Connection {
  readonly client: TunesmithClient;
  readonly output: Output;
  readonly terminal: Terminal;
  /** How the command's local data files are to be read. */
  readonly fileOptions: FileOptions;
}

/** What every command shares. The client and the service load on first use, which keeps `--help` quick. */
export class Context {
  private fileOptions: FileOptions = {};

  constructor(
    private readonly program: Command,
    readonly terminal: Terminal,
    private readonly startServer: StartPrivateServer,
  ) {
    program.hook("preAction", (_, command) => {
      this.fileOptions = uploadOptionsOf(command);
    });
  }

  /** As typed, with the config and the data folder of the project around the working folder where none is. */
  get options(): GlobalOptions {
    const typed: GlobalOptions = this.program.opts();
    const root = enclosingProject(process.cwd());
    if (root === undefined) return typed;
    return { config: join(root, CONFIG_FILE), dataDir: join(root, DATA_DIR), ...typed };
  }

  /** For a command that goes to the storage itself, and not through a server. */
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

  get output(): Output {
    return new Output(this.terminal, this.program.opts().json === true);
  }

  /** Uses `--server`, else the server that holds the data folder, else a private one that other commands can share. */
  async connect(work: (connection: Connection) => Promise<void>): Promise<void> {
    const { server, dataDir = DATA_DIR, config } = this.options;
    if (server !== undefined) return work(await this.connectionTo(server));

    const { attachToServer } = await import("../../lifecycle/private-server/attach.ts");
    // Loads the client while the server starts. `connectionTo` reports a failure to load it.
    import("../client/client.ts").catch(() => {});
    const { url, key, started, detach } = await attachToServer(
      { dataDir: resolve(dataDir), configFile: config },
      {
        start: this.startServer,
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

  /** The data folder's key comes first, so that a revoked one in .env cannot lock its owner out. */
  private async connectionTo(url: string, folderKey?: string): Promise<Connection> {
    const { createClient } = await import("../client/client.ts");
    const { loadConfig } = await import("../../app/config/load-config.ts");
    const { terminal, output, fileOptions } = this;
    const { env } = loadConfig({ file: this.options.config, env: terminal.env });
    terminal.interrupted.throwIfAborted();
    return { client: createClient({ url, apiKey: folderKey ?? env.TUNESMITH_API_KEY }), output, terminal, fileOptions };
  }
}
