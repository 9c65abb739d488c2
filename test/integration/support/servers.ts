import { randomUUID } from "node:crypto";
import { inject, onTestFinished } from "vitest";
import { openPostgres } from "../../../src/adapters/sql/postgres/postgres.ts";
import { query } from "./postgres-server.ts";
import { makeBucket } from "./s3-server.ts";

/** The URL of a new, empty database on the run's shared PostgreSQL. */
export async function freshDatabase() {
  const url = new URL(inject("postgres"));
  const name = `test_${randomUUID().replaceAll("-", "")}`;
  await query(url.href, `create database ${name}`);
  url.pathname = name;
  return url.href;
}

/** A new, empty bucket on the run's shared S3 server. */
export function freshBucket() {
  return makeBucket(inject("s3"));
}

export const POOL_OPTIONS = { connections: 10, wait_seconds: 15 };

/** A migrated database, by default a new one, that is closed when the test ends. */
export async function connected(url?: string, options?: Partial<typeof POOL_OPTIONS>) {
  const db = await openPostgres(url ?? (await freshDatabase()), { ...POOL_OPTIONS, ...options });
  onTestFinished(() => db.destroy());
  return db;
}
