import { access, constants, mkdir } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { dirname, resolve } from "node:path";
import type { Container } from "inversify";
import type { Api } from "./adapters/http/api.ts";
import { RequestsInFlight } from "./adapters/http/requests-in-flight.ts";
import { createServer, createWorkerServer } from "./adapters/http/server.ts";
import { Callers } from "./app/access/callers.ts";
import { createContainer, folderKey, folderOwner, lockFolder } from "./app/composition/container.ts";
import type { Config } from "./app/config/config.ts";
import { loadConfig } from "./app/config/load-config.ts";
import { Activity } from "./app/operations/activity.ts";
import { Recovery } from "./app/runs/recovery.ts";
import { RunWorker } from "./app/runs/run-worker.ts";
import { Shutdown } from "./app/runs/shutdown.ts";
import { Tracking } from "./app/runs/tracking.ts";
import { Spreading } from "./app/spreading/spreading.ts";
import { TOKENS } from "./app/tokens.ts";
import { messageOf, TunesmithError } from "./domain/errors.ts";
import { DATA_DIR } from "./domain/project-layout.ts";
import { unlessAborted } from "./domain/unless-aborted.ts";

export interface WorkerOptions {
  readonly dataDir?: string;
  /** Without one, `tunesmith.yaml` in the working folder is read if it exists. */
  readonly configFile?: string;
  /** `key.subkey=value`, applied last. `log.level=silent` turns the log off. */
  readonly overrides?: readonly string[];
  readonly host?: string;
  /** 0 picks a free port. */
  readonly port?: number;
  /** Swaps adapters before anything uses them. */
  readonly rebind?: (container: Container) => void;
}

export interface ServiceOptions extends WorkerOptions {
  /**
   * Carry on with the runs that others left unfinished. Without it the service works only on the runs that it is asked
   * for, and with PostgreSQL, where all runs share one queue, on none.
   */
  readonly resume: boolean;
  /** False for a node that only answers requests, and leaves the runs to workers. */
  readonly worker?: boolean;
}

export interface Worker {
  /** Of its probes and metrics, if it was given a port. */
  readonly url: string | undefined;
  /** Lets runs save their progress and requests finish, for up to `runs.stop_seconds`, and then closes. */
  stop(): Promise<void>;
  /** At once. Runs in progress go back to the queue, with what they had saved already. */
  close(): Promise<void>;
}

export interface Service extends Worker {
  readonly url: string;
  /** A full key that lasts as long as the service. */
  readonly key: string;
  /** Whether any process, this one included, is there to take runs. */
  hasWorkers(): Promise<boolean>;
}

/** Each undoes a step of starting. They are run last first. */
type Cleanups = (() => unknown)[];

/** Rejects with `conflict` if another process holds the data folder. */
export async function startService(options: ServiceOptions): Promise<Service> {
  const config = configOf(options);
  return orCleanUp(async (cleanups) => {
    const { container, lock } = await open(config, options, cleanups);
    const queue = container.get(TOKENS.queue);
    const { resume, worker = resume || !queue.isShared } = options;
    if (resume) await container.get(Recovery).start();
    const { url, requests } = await listen(await createServer(container), config.server, cleanups);
    if (worker) await work(container);
    const key = container.get(Callers).folderKey;
    lock.announce(url, key);
    return { url, key, hasWorkers: () => queue.isAttended(), ...waysToEnd(container, requests, cleanups) };
  });
}

/** A node that only works on runs. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const config = configOf(options);
  if (config.database.type !== "postgres") {
    throw new TunesmithError(
      "invalid_config",
      "A worker takes its runs from PostgreSQL, but the config names the embedded database, which only one process " +
        "can use. Set database to {type: postgres}, or run `tunesmith serve`, which is its own worker.",
    );
  }
  return orCleanUp(async (cleanups) => {
    const { container } = await open(config, options, cleanups);
    await container.get(Recovery).start();
    const probes =
      options.port === undefined
        ? undefined
        : await listen(await createWorkerServer(container), config.server, cleanups);
    await work(container);
    return { url: probes?.url, ...waysToEnd(container, probes?.requests, cleanups) };
  });
}

/** The URL of the live server that holds a data folder, if one does. */
export async function findServer(dataDir = DATA_DIR): Promise<string | undefined> {
  return folderOwner(resolve(dataDir));
}

/** A full key to that server, for the user who runs it. */
export function findServerKey(dataDir = DATA_DIR): string | undefined {
  return folderKey(resolve(dataDir));
}

function configOf({ configFile, overrides, host, port }: WorkerOptions): Config {
  const config = loadConfig({ file: configFile, env: process.env, overrides });
  const { server } = config;
  return { ...config, server: { ...server, host: host ?? server.host, port: port ?? server.port } };
}

async function open(config: Config, options: WorkerOptions, cleanups: Cleanups) {
  const dataDir = resolve(options.dataDir ?? DATA_DIR);
  await prepareFolder(dataDir);
  const lock = lockFolder(dataDir);
  cleanups.push(lock.release);

  const container = await createContainer(config, dataDir, resolve(dirname(options.configFile ?? ".")));
  cleanups.push(() => container.unbindAllAsync());
  options.rebind?.(container);
  cleanups.push(() => container.get(Tracking).close());
  cleanups.push(() => container.get(TOKENS.queue).close());
  cleanups.push(() => container.get(Spreading).close());
  cleanups.push(() => container.get(Recovery).close());
  await container.get(TOKENS.datasetStore).discardDrafts();
  return { container, lock };
}

async function listen(api: Api, { host, port }: Config["server"], cleanups: Cleanups) {
  cleanups.push(() => api.close());
  const requests = new RequestsInFlight(api.server);
  await api.listen({ host, port }).catch((cause) => {
    const message = `Cannot listen on ${host}:${port} (${messageOf(cause)}). Try another --port.`;
    throw new TunesmithError("invalid_config", message, { cause });
  });
  return { url: localUrl(api.server.address() as AddressInfo), requests };
}

function work(container: Container): Promise<void> {
  const [worker, activity] = [container.get(RunWorker), container.get(Activity)];
  container.get(Spreading).startHelping();
  return container.get(TOKENS.queue).work((id, signal) => activity.watch(worker.handle(id, signal)));
}

function waysToEnd(container: Container, requests: RequestsInFlight | undefined, cleanups: Cleanups) {
  const [shutdown, queue] = [container.get(Shutdown), container.get(TOKENS.queue)];
  const limitMs = container.get(TOKENS.config).runs.stop_seconds * 1000;
  const logger = container.get(TOKENS.logger);
  /** The queue first, so that it hands no job to a worker that is leaving. */
  const begin = (): Promise<void> => {
    const drained = queue.drain();
    shutdown.begin();
    return drained;
  };
  const close = async (): Promise<void> => {
    await Promise.all([begin(), cleanUp(cleanups)]);
  };
  const stop = async (): Promise<void> => {
    // It listens until then, so that /readyz can say that it is stopping.
    const finished = Promise.all([begin(), container.get(Spreading).drain(), requests?.answered()]).then(() =>
      requests?.drain(),
    );
    await unlessAborted(finished, AbortSignal.timeout(limitMs)).catch(() =>
      logger.warn("runs.stop_seconds is up, so what is still in progress is cut short"),
    );
    await close();
  };
  return { stop, close };
}

async function orCleanUp<T>(start: (cleanups: Cleanups) => Promise<T>): Promise<T> {
  const cleanups: Cleanups = [];
  try {
    return await start(cleanups);
  } catch (error) {
    await cleanUp(cleanups);
    throw error;
  }
}

async function cleanUp(cleanups: Cleanups): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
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
