import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";
import { storable } from "../queries.ts";

const RETRY_MS = 250;
const CONNECT_MS = 10_000;
const CHANGES_NOTHING = /^\s*(select|begin|start transaction)\b/i;

interface PooledConnection {
  query(sql: string, parameters: readonly unknown[]): Promise<pg.QueryResult>;
  release(broken?: boolean): void;
}

/**
 * A pg pool that survives a server restart. It waits for a connection, and retries a statement only if it cannot have
 * changed anything. An interrupted write may have committed, so its caller gets `storage_unavailable`.
 */
export class PostgresPool {
  private readonly pool: pg.Pool;
  private readonly watchdog: StatementWatchdog;
  /** Describes the server for error messages, without the user name or password. */
  private readonly server: string;

  constructor(
    url: string,
    config: pg.PoolConfig,
    private readonly waitMs: number,
  ) {
    const { host, pathname } = new URL(url);
    this.server = `PostgreSQL at ${host}${pathname}`;
    this.pool = new pg.Pool({
      ...config,
      connectionString: url,
      fallback_application_name: "tunesmith",
      connectionTimeoutMillis: CONNECT_MS,
      // Without keep-alives, a query to a machine that has lost power would wait forever.
      keepAlive: true,
      keepAliveInitialDelayMillis: CONNECT_MS,
    });
    this.watchdog = new StatementWatchdog({ connectionString: url, connectionTimeoutMillis: CONNECT_MS });
    // Unhandled error events would end the process. The pool drops a broken connection, and its query rejects anyway.
    const ignore = (): void => {};
    this.pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
  }

  /** Takes a connection from the pool, for one statement or one transaction. */
  async connect(): Promise<PooledConnection> {
    const deadline = performance.now() + this.waitMs;
    let client: pg.PoolClient | undefined = await this.acquire(deadline);
    let statements = 0;
    let lastFailure: unknown;
    const release = (broken?: boolean): void => {
      client?.release(broken);
      client = undefined;
    };
    const query: PooledConnection["query"] = async (sql, parameters) => {
      // Only the first statement can be retried. Later ones are in a transaction, which is lost with its connection.
      const mayRepeat = statements++ === 0 && CHANGES_NOTHING.test(sql);
      while (client) {
        try {
          return await this.watchdog.guard(client.query(sql, parameters.map(storable)));
        } catch (error) {
          lastFailure = statementFailure(this.server, error);
          if (!isTransient(error)) break;
          release(true);
          if (mayRepeat && performance.now() < deadline) client = await this.acquire(deadline);
        }
      }
      throw lastFailure;
    };
    return { query, release };
  }

  end(): Promise<void> {
    return this.pool.end();
  }

  private async acquire(deadline: number): Promise<pg.PoolClient> {
    for (; ; await sleep(RETRY_MS)) {
      try {
        return await this.pool.connect();
      } catch (error) {
        if (this.pool.ending) throw new TunesmithError("storage_unavailable", "This process is stopping. Try again.");
        if (!isTransient(error) || performance.now() >= deadline) throw connectionFailure(this.server, error);
      }
    }
  }
}

const PROBE_INTERVAL_MS = 5000;

/**
 * Distinguishes a slow statement from a frozen server, whose kernel still answers TCP keep-alives, by opening a new
 * connection. A timeout would not work, because a migration or a wait for a lock may rightly take minutes.
 */
class StatementWatchdog {
  private probing: Promise<void> | undefined;

  constructor(private readonly config: pg.ClientConfig) {}

  /** Settles as the statement does, or rejects once the server fails to answer a new connection. */
  guard<T>(statement: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = setInterval(() => {
        this.probing ??= this.probe().finally(() => {
          this.probing = undefined;
        });
        this.probing.catch(reject);
      }, PROBE_INTERVAL_MS);
      statement.then(resolve, reject).finally(() => clearInterval(timer));
    });
  }

  private async probe(): Promise<void> {
    const client = new pg.Client(this.config).on("error", () => {});
    try {
      await client.connect();
    } catch (error) {
      // A refusal, such as for too many clients, still shows that the server is alive.
      if (!(error instanceof pg.DatabaseError) && isTransient(error)) throw error;
    } finally {
      void client.end();
    }
  }
}

/**
 * SQLSTATEs for which the statement is not at fault: a broken connection; a server that is stopping, starting, out of
 * connections or no longer the primary; a session ended for idling; and a deadlock or serialization failure.
 */
const TRANSIENT_SQLSTATES = /^(080|57|53300|25006|25P03|40001|40P01)/;

/** Node's network errors name a system call, but pg's own can only be recognised by their messages. */
function isNetworkFault(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.some(isNetworkFault);
  if (!(error instanceof Error)) return false;
  return "syscall" in error || /terminated|timeout|not queryable|socket disconnected/i.test(error.message);
}

function isTransient(error: unknown): boolean {
  return error instanceof pg.DatabaseError ? TRANSIENT_SQLSTATES.test(error.code ?? "") : isNetworkFault(error);
}

function asPostgresDiskFull(error: unknown): TunesmithError | undefined {
  return asDiskFull(error, ["53100"], "PostgreSQL's disk is full");
}

function connectionFailure(server: string, cause: unknown): TunesmithError {
  const [code, advice] = isTransient(cause)
    ? (["storage_unavailable", "See that it is running there, and try again."] as const)
    : (["invalid_config", "Check DATABASE_URL, or the variable that database.url_env names."] as const);
  const message = `Cannot connect to ${server} (${messageOf(cause)}). ${advice}`;
  return asPostgresDiskFull(cause) ?? new TunesmithError(code, message, { cause });
}

/** Translates a transient failure or a full disk into our own error. Any other error is a bug, and is left as it is. */
function statementFailure(server: string, cause: unknown): unknown {
  if (!isTransient(cause)) return asPostgresDiskFull(cause) ?? cause;
  const message = `A query to ${server} was cut off (${messageOf(cause)}). Try again.`;
  return new TunesmithError("storage_unavailable", message, { cause });
}
