import type { SqliteDatabase, SqliteStatement } from "kysely";
import type Libsql from "libsql";
import { LRUCache } from "lru-cache";
import { storable } from "../queries.ts";
import { asSqliteDiskFull, fillReserve, onReserve, withReserve } from "./reserve.ts";

/** Counted in characters of SQL, since an insert of a thousand rows is as large as hundreds of queries. */
const PREPARED_CHARS = 200_000;

interface RecordedStatement<T = unknown> {
  readonly verb: string;
  run(): T;
}

/**
 * libsql's connection, as kysely uses it. Statements are prepared once, and a full disk refuses only what would add to
 * it: a transaction that changes or deletes is taken again on the reserve's space.
 */
export class LibsqlConnection implements SqliteDatabase {
  private readonly prepared = new LRUCache<string, SqliteStatement>({
    maxSize: PREPARED_CHARS,
    sizeCalculation: (_, sql) => sql.length,
  });
  /** The writes of the transaction in progress, from its `begin`. */
  private steps: RecordedStatement[] = [];

  constructor(
    private readonly db: Libsql.Database,
    /** Without one, there is no reserve. */
    private readonly dataDir?: string,
  ) {}

  /** Setting up makes the log's index, a file that a clean stop removes. */
  setUp(pragmas: string): void {
    const run = (): unknown => this.db.exec(pragmas);
    reportingDiskFull(() => (this.dataDir ? withReserve(this.dataDir, run) : run()));
  }

  prepare(sql: string): SqliteStatement {
    const known = this.prepared.get(sql);
    if (known) return known;
    const statement = reportingDiskFull(() => this.db.prepare(sql)) as SqliteStatement;
    const verb = sql.trimStart().split(/\s/, 1).join().toLowerCase();
    const guarded: SqliteStatement = {
      reader: statement.reader,
      all: (values) => this.execute({ verb, run: () => statement.all(values.map(storable)) }),
      run: (values) => this.execute({ verb, run: () => statement.run(values.map(storable)) }),
      iterate: (values) => statement.iterate(values),
    };
    this.prepared.set(sql, guarded);
    return guarded;
  }

  get inTransaction(): boolean {
    return this.db.inTransaction;
  }

  close(): void {
    this.prepared.clear();
    this.db.close();
  }

  private execute<T>(step: RecordedStatement<T>): T {
    if (step.verb === "select") return reportingDiskFull(step.run);
    // Space that has been freed goes to the reserve first.
    if (step.verb === "insert" && this.dataDir) fillReserve(this.dataDir);
    try {
      this.steps.push(step);
      return this.runOrBorrow(step);
    } catch (error) {
      this.steps.pop();
      throw asSqliteDiskFull(error) ?? error;
    } finally {
      // Without a reserve nothing is replayed, and a restore's one transaction would be held in memory whole.
      if (!this.db.inTransaction || !this.dataDir) this.steps = [];
    }
  }

  private runOrBorrow<T>(step: RecordedStatement<T>): T {
    try {
      return step.run();
    } catch (error) {
      const verbs = new Set(this.steps.map(({ verb }) => verb));
      const mayBorrow = verbs.has("delete") || (verbs.has("update") && !verbs.has("insert"));
      if (!this.dataDir || !mayBorrow || !asSqliteDiskFull(error)) throw error;
      return onReserve(this.dataDir, () => this.replay(step));
    }
  }

  /** Nothing else can have written meanwhile, so the earlier steps give what they gave. */
  private replay<T>(last: RecordedStatement<T>): T {
    if (this.db.inTransaction) this.db.exec("ROLLBACK");
    this.emptyLog();
    for (const step of this.steps.slice(0, -1)) step.run();
    const result = last.run();
    if (!this.db.inTransaction) this.emptyLog();
    return result;
  }

  /** Frees the log's space, which is how the reserve is paid back. Without room for that, the log stays as it is. */
  private emptyLog(): void {
    try {
      this.db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch (error) {
      if (!asSqliteDiskFull(error)) throw error;
    }
  }
}

function reportingDiskFull<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw asSqliteDiskFull(error) ?? error;
  }
}
