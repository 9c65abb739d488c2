import { randomUUID } from "node:crypto";
import { inject } from "vitest";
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
