import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, resolve } from "node:path";
import type { Container } from "inversify";
import type { ApiServer } from "./adapters/http/api.ts";
import { RequestsInFlight } from "./adapters/http/requests-in-flight.ts";
import { createServer, createWorkerServer } from "./adapters/http/server.ts";
import { createContainer } from "./app/composition/container.ts";
import { type GivenAdapters, openCustomAdapters } from "./app/composition/custom-adapters.ts";
import { lockFolder } from "./app/composition/data-folder.ts";
import type { Config } from "./app/config/config.ts";
import { loadConfig } from "./app/config/load-config.ts";
import { Authenticator } from "./app/operations/access/authenticator.ts";
import { DeletionService } from "./app/operations/deletions.ts";
import { ServiceMetrics } from "./app/operations/service-metrics.ts";
import { RunRecovery } from "./app/runs/recovery.ts";
import { RunEvents } from "./app/runs/run-events.ts";
import { RunWorker } from "./app/runs/run-worker.ts";
import { ShardHelper } from "./app/runs/sharding/shard-helper.ts";
import { Shutdown } from "./app/runs/shutdown.ts";
import { MetricTracking } from "./app/runs/tracking.ts";
import { TOKENS } from "./app/tokens.ts";
import { messageOf, TunesmithError } from "./domain/errors.ts";
import { DATA_DIR } from "./domain/operations/storage/project-layout.ts";
import { prepareDataFolder } from "./lifecycle/data-folder.ts";
import { type CleanupStack, shutdownMethods, startOrCleanUp } from "./lifecycle/shutdown.ts";

export interface WorkerOptions {
  readonly dataDir?: string;
  /** The config file. By default, `tunesmith.yaml` in the working folder is read if it exists. */
  readonly configFile?: string;
  /** Config values as `key.subkey=value`, which override all others. `log.level=silent` turns the log off. */
  readonly overrides?: readonly string[];
  readonly host?: string;
  /** The port to listen on. 0 picks a free port. */
  readonly port?: number;
  /** A loaded config, which is used in place of the file and the overrides. */
  readonly config?: Config;
  readonly adapters?: GivenAdapters;
  /** Replaces bindings in the container before any adapter is used. */
  readonly rebind?: (container: Container) => void;
}

export interface ServiceOptions extends WorkerOptions {
  /**
   * Whether to resume the runs that other processes left unfinished. If false, the service works only on runs that are
   * submitted to it, and with PostgreSQL, where all nodes share one queue, on none.
   */
  readonly resume: boolean;
  /** False for a node that only answers requests, and leaves the runs to workers. */
  readonly worker?: boolean;
}

export interface RunningWorker {
  /** The URL of the worker's health checks and metrics, if it was given a port. */
  readonly url: string | undefined;
  /** Lets runs save their progress and requests finish, for up to `runs.stop_seconds`, and then closes. */
  stop(): Promise<void>;
  /** Closes immediately. Runs in progress go back to the queue, and keep what they had already saved. */
  close(): Promise<void>;
}

export interface RunningService extends RunningWorker {
  readonly url: string;
  /** A full-access API key that is valid for as long as the service runs. */
  readonly key: string;
  readonly http: Server;
  /** Whether any process, this one included, is there to take runs. */
  hasWorkers(): Promise<boolean>;
}

/** Starts the API server. Rejects with `conflict` if another process holds the data folder. */
export async function startService(options: ServiceOptions): Promise<RunningService> {
  const config = configOf(options);
  return startOrCleanUp(async (cleanups) => {
    const { container, lock } = await openContainer(config, options, cleanups);
    const queue = container.get(TOKENS.queue);
    const { resume, worker = resume || !queue.isShared } = options;
    if (resume) await container.get(RunRecovery).start();
    const api = await createServer(container);
    const { url, requests } = await listen(api, config.server, cleanups);
    if (worker) await startWorking(container);
    const key = container.get(Authenticator).folderKey;
    lock.announce(url, key);
    const hasWorkers = (): Promise<boolean> => queue.isAttended();
    return { url, key, http: api.server, hasWorkers, ...shutdownMethods(container, requests, cleanups) };
  });
}

/** Starts a node that executes runs and serves no API. */
export async function startWorker(options: WorkerOptions): Promise<RunningWorker> {
  const config = configOf(options);
  if (config.database.type !== "postgres") {
    throw new TunesmithError(
      "invalid_config",
      "A worker takes its runs from PostgreSQL, but the config names the embedded database, which only one process " +
        "can use. Set database to {type: postgres}, or run `tunesmith serve`, which is its own worker.",
    );
  }
  return startOrCleanUp(async (cleanups) => {
    const { container } = await openContainer(config, options, cleanups);
    await container.get(RunRecovery).start();
    const probes =
      options.port === undefined
        ? undefined
        : await listen(await createWorkerServer(container), config.server, cleanups);
    await startWorking(container);
    return { url: probes?.url, ...shutdownMethods(container, probes?.requests, cleanups) };
  });
}

function configOf({ config: loaded, configFile, overrides, host, port }: WorkerOptions): Config {
  const config = loaded ?? loadConfig({ file: configFile, env: process.env, overrides });
  const { server } = config;
  return { ...config, server: { ...server, host: host ?? server.host, port: port ?? server.port } };
}

async function openContainer(config: Config, options: WorkerOptions, cleanups: CleanupStack) {
  const dataDir = resolve(options.dataDir ?? DATA_DIR);
  await prepareDataFolder(dataDir);
  const lock = lockFolder(dataDir);
  cleanups.push(lock.release);

  const custom = await openCustomAdapters(config, cleanups, options.adapters);
  const container = await createContainer(custom, dataDir, resolve(dirname(options.configFile ?? ".")));
  cleanups.push(() => container.unbindAllAsync());
  options.rebind?.(container);
  cleanups.push(() => container.get(MetricTracking).close());
  cleanups.push(() => container.get(TOKENS.queue).close());
  cleanups.push(() => container.get(ShardHelper).close());
  cleanups.push(() => container.get(RunRecovery).close());
  await container.get(TOKENS.datasetStore).discardDrafts();
  return { container, lock };
}

function startWorking(container: Container): Promise<void> {
  const [worker, metrics, deletions, events] = [
    container.get(RunWorker),
    container.get(ServiceMetrics),
    container.get(DeletionService),
    container.get(RunEvents),
  ];
  const stopping = container.get(Shutdown).signal;
  container.get(ShardHelper).startHelping();
  return container.get(TOKENS.queue).work(async (id, signal, askedToStop) => {
    await metrics.watch(worker.handle(id, signal, askedToStop));
    events.refresh(id);
    if (!signal.aborted && !stopping.aborted) await deletions.oldReplies();
  });
}

async function listen(api: ApiServer, { host, port }: Config["server"], cleanups: CleanupStack) {
  cleanups.push(() => api.close());
  const requests = new RequestsInFlight(api.server);
  await api.listen({ host, port }).catch((cause) => {
    const message = `Cannot listen on ${host}:${port} (${messageOf(cause)}). Try another --port.`;
    throw new TunesmithError("invalid_config", message, { cause });
  });
  return { url: localUrl(api.server.address() as AddressInfo), requests };
}

function localUrl({ address, family, port }: AddressInfo): string {
  if (address === "0.0.0.0" || address === "::") return `http://127.0.0.1:${port}`;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}
