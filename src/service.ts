import { access, constants, mkdir } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { dirname, resolve } from "node:path";
import type { Container } from "inversify";
import { createServer } from "./adapters/http/server.ts";
import { createContainer, folderOwner, lockFolder } from "./app/composition/container.ts";
import { loadConfig } from "./app/config/load-config.ts";
import { Activity } from "./app/operations/activity.ts";
import { RunWorker } from "./app/runs/run-worker.ts";
import { Runs } from "./app/runs/runs.ts";
import { Shutdown } from "./app/runs/shutdown.ts";
import { Tracking } from "./app/runs/tracking.ts";
import { TOKENS } from "./app/tokens.ts";
import { messageOf, TunesmithError } from "./domain/errors.ts";
import { DATA_DIR } from "./domain/project-layout.ts";

export interface ServiceOptions {
  readonly dataDir?: string;
  /** Without one, `tunesmith.yaml` in the working folder is read if it exists. */
  readonly configFile?: string;
  /** `key.subkey=value`, applied last. `log.level=silent` turns the log off. */
  readonly overrides?: readonly string[];
  readonly host?: string;
  /** 0 picks a free port. */
  readonly port?: number;
  /** Carry on with the runs that the folder's last owner left unfinished. */
  readonly resume: boolean;
  /** False for a node that only answers requests, and leaves the runs to workers. */
  readonly worker?: boolean;
  /** Swaps adapters before anything uses them. */
  readonly rebind?: (container: Container) => void;
}

export interface Service {
  readonly url: string;
  /** Runs in progress stay unfinished, for the next owner to resume. */
  close(): Promise<void>;
}

/** Rejects with `conflict` if another process holds the data folder. */
export async function startService(options: ServiceOptions): Promise<Service> {
  const loaded = loadConfig({ file: options.configFile, env: process.env, overrides: options.overrides });
  const address = { host: options.host ?? loaded.server.host, port: options.port ?? loaded.server.port };
  const dataDir = resolve(options.dataDir ?? DATA_DIR);
  const projectDir = resolve(dirname(options.configFile ?? "."));

  const cleanups: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  };
  try {
    await prepareFolder(dataDir);
    const lock = lockFolder(dataDir);
    cleanups.push(lock.release);

    const container = await createContainer({ ...loaded, server: address }, dataDir, projectDir);
    cleanups.push(() => container.unbindAllAsync());
    options.rebind?.(container);
    await container.get(TOKENS.datasetStore).discardDrafts();
    cleanups.push(() => container.get(Tracking).close());
    const queue = container.get(TOKENS.queue);
    cleanups.push(() => queue.close());
    if (options.resume) await container.get(Runs).resumeUnfinished();

    const server = await createServer(container);
    cleanups.push(() => server.close());
    await server.listen(address).catch((cause) => {
      const message = `Cannot listen on ${address.host}:${address.port} (${messageOf(cause)}). Try another --port.`;
      throw new TunesmithError("invalid_config", message, { cause });
    });

    cleanups.push(() => container.get(Shutdown).begin());
    const worker = container.get(RunWorker);
    const activity = container.get(Activity);
    if (options.worker !== false) queue.work((id, signal) => activity.watch(worker.handle(id, signal)));
    const url = localUrl(server.server.address() as AddressInfo);
    lock.announce(url);
    return { url, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** A node that only works on runs. */
export function startWorker(options: Omit<ServiceOptions, "resume" | "worker">): Promise<Service> {
  return startService({ port: 0, ...options, resume: true });
}

/** The URL of the live server that holds a data folder, if one does. */
export async function findServer(dataDir = DATA_DIR): Promise<string | undefined> {
  return folderOwner(resolve(dataDir));
}

async function prepareFolder(dataDir: string): Promise<void> {
  try {
    await mkdir(dataDir, { recursive: true });
    await access(dataDir, constants.W_OK);
  } catch (cause) {
    const message = `Cannot keep data in ${dataDir} (${messageOf(cause)}). Pass a writable folder as --data-dir.`;
    throw new TunesmithError("invalid_config", message, { cause });
  }
}

function localUrl({ address, family, port }: AddressInfo): string {
  if (address === "0.0.0.0" || address === "::") return `http://127.0.0.1:${port}`;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}
