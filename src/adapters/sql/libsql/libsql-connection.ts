import type { SqliteDatabase, SqliteStatement } from "kysely";
import type Libsql from "libsql";
import { LRUCache } from "lru-cache";
import { storable } from "../queries.ts";
import { asSqliteDiskFull, fillReserve, onReserve, withReserve } from "./reserve.ts";

/** The statement cache's size in characters of SQL, since a thousand-row insert is as large as hundreds of queries. */
const PREPARED_CHARS = 200_000;

interface RecordedStatement<T = unknown> {
  readonly verb: string;
  run(): T;
}

/**
 * A libsql connection for kysely that caches prepared statements. On a full disk only inserts are refused: a
 * transaction that updates or deletes is replayed in the space freed by the reserve file.
 */
export class LibsqlConnection implements SqliteDatabase {
  private readonly prepared = new LRUCache<string, SqliteStatement>({
    maxSize: PREPARED_CHARS,
    sizeCalculation: (_, sql) => sql.length,
  });
  /** The statements of the current transaction, from its `begin`, kept so that it can be replayed. */
  private steps: RecordedStatement[] = [];

  constructor(
    private readonly db: Libsql.Database,
    /** The folder that holds the reserve file. Without a folder, no disk space is reserved. */
    private readonly dataDir?: string,
  ) {}

  /** Runs setup pragmas. They may need the reserve, to recreate the log index that a clean shutdown removes. */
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

  /** kysely reads this to notice that SQLite has rolled a transaction back by itself, as on a full disk. */
  get inTransaction(): boolean {
    return this.db.inTransaction;
  }

  close(): void {
    this.prepared.clear();
    this.db.close();
  }

  private execute<T>(step: RecordedStatement<T>): T {
    if (step.verb === "select") return reportingDiskFull(step.run);
    // Refill the reserve before an insert can take any space that has been freed.
    if (step.verb === "insert" && this.dataDir) fillReserve(this.dataDir);
    try {
      this.steps.push(step);
      return this.runOrBorrow(step);
    } catch (error) {
      this.steps.pop();
      throw asSqliteDiskFull(error) ?? error;
    } finally {
      // Without a reserve nothing is replayed, and keeping the statements would hold a whole restore in memory.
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

  /** Runs the transaction again. Nothing else can have written meanwhile, so its earlier results still hold. */
  private replay<T>(last: RecordedStatement<T>): T {
    if (this.db.inTransaction) this.db.exec("ROLLBACK");
    this.emptyLog();
    for (const step of this.steps.slice(0, -1)) step.run();
    const result = last.run();
    if (!this.db.inTransaction) this.emptyLog();
    return result;
  }

  /** Truncates the write-ahead log, which frees space to refill the reserve. Does nothing if the disk is too full. */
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
