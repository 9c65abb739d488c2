import pg from "pg";
import { isTransient } from "./postgres-failures.ts";

const PROBE_INTERVAL_MS = 5000;

/**
 * Distinguishes a slow statement from a frozen server, whose kernel still answers TCP keep-alives, by opening a new
 * connection. A timeout would not work, because a migration or a wait for a lock may rightly take minutes.
 */
export class StatementWatchdog {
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
