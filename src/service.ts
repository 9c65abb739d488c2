import type { Server } from "node:http";
import { dirname, resolve } from "node:path";
import type { Container } from "inversify";
import { createServer, createWorkerServer } from "./adapters/http/server.ts";
import { createContainer } from "./app/composition/container.ts";
import { lockFolder } from "./app/composition/data-folder.ts";
import type { Config } from "./app/config/config.ts";
import { loadConfig } from "./app/config/load-config.ts";
import { Authenticator } from "./app/operations/access/authenticator.ts";
import { Deletions } from "./app/operations/deletion/deletions.ts";
import { ServiceMetrics } from "./app/operations/service-metrics.ts";
import { Recovery } from "./app/runs/recovery.ts";
import { RunWorker } from "./app/runs/run-worker.ts";
import { Spreading } from "./app/runs/sharding/spreading.ts";
import { Shutdown } from "./app/runs/shutdown.ts";
import { Tracking } from "./app/runs/tracking.ts";
import { TOKENS } from "./app/tokens.ts";
import { TunesmithError } from "./domain/errors.ts";
import { DATA_DIR } from "./domain/operations/storage/project-layout.ts";
import { type Cleanups, orCleanUp } from "./lifecycle/cleanups.ts";
import { prepareFolder } from "./lifecycle/data-folder.ts";
import { listen } from "./lifecycle/listen.ts";
import { waysToEnd } from "./lifecycle/ways-to-end.ts";

export { findServer } from "./lifecycle/data-folder.ts";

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
  readonly http: Server;
  /** Whether any process, this one included, is there to take runs. */
  hasWorkers(): Promise<boolean>;
}

/** Rejects with `conflict` if another process holds the data folder. */
export async function startService(options: ServiceOptions): Promise<Service> {
  const config = configOf(options);
  return orCleanUp(async (cleanups) => {
    const { container, lock } = await open(config, options, cleanups);
    const queue = container.get(TOKENS.queue);
    const { resume, worker = resume || !queue.isShared } = options;
    if (resume) await container.get(Recovery).start();
    const api = await createServer(container);
    const { url, requests } = await listen(api, config.server, cleanups);
    if (worker) await work(container);
    const key = container.get(Authenticator).folderKey;
    lock.announce(url, key);
    const hasWorkers = (): Promise<boolean> => queue.isAttended();
    return { url, key, http: api.server, hasWorkers, ...waysToEnd(container, requests, cleanups) };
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

function work(container: Container): Promise<void> {
  const [worker, activity, deletions] = [
    container.get(RunWorker),
    container.get(ServiceMetrics),
    container.get(Deletions),
  ];
  const stopping = container.get(Shutdown).signal;
  container.get(Spreading).startHelping();
  return container.get(TOKENS.queue).work(async (id, signal, askedToStop) => {
    await activity.watch(worker.handle(id, signal, askedToStop));
    if (!signal.aborted && !stopping.aborted) await deletions.oldReplies();
  });
}
