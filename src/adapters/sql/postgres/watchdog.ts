import pg from "pg";
import { isTransient } from "./postgres-failures.ts";

const PROBE_INTERVAL_MS = 5000;

/**
 * Tells a slow statement from a frozen server, whose kernel still answers TCP's keep-alives. A time limit could not:
 * a migration, or a wait for a lock, may rightly take minutes. A server that answers a new connection is alive.
 */
export class StatementWatchdog {
  private probing: Promise<void> | undefined;

  constructor(private readonly config: pg.ClientConfig) {}

  /** Settles as the statement does, or rejects once the server is found silent. */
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
      // A refusal, such as for too many clients, is an answer.
      if (!(error instanceof pg.DatabaseError) && isTransient(error)) throw error;
    } finally {
      void client.end();
    }
  }
}
