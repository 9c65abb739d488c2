import { expect, test } from "vitest";
import type { KeyStore } from "../../ports/key-store.ts";

const FIELDS = { name: "ci", access: "read", ends_with: "abcd", created_at: "2030-01-01T00:00:00.000Z" } as const;

export function keyStoreContract(open: () => Promise<KeyStore>): void {
  test("keys are numbered, found by digest, and paged newest first without their digests", async () => {
    const store = await open();
    const first = await store.create({ ...FIELDS, digest: "one" });
    const second = await store.create({ ...FIELDS, digest: "two" });
    expect(first).toEqual({ id: "k001", ...FIELDS, last_used_at: null, revoked_at: null });
    expect(Object.fromEntries(await store.byDigest())).toEqual({ one: first, two: second });

    const page = await store.list({ limit: 1 });
    expect(page.data).toEqual([second]);
    expect(await store.list({ limit: 1, cursor: page.next_cursor ?? "" })).toEqual({
      data: [first],
      next_cursor: null,
    });
  });

  test("a revoked key keeps its record, its last use, and the time of its first revocation", async () => {
    const store = await open();
    const { id } = await store.create({ ...FIELDS, digest: "one" });
    const other = await store.create({ ...FIELDS, digest: "two" });
    await store.recordUse(id, "monday");
    await store.revoke(id, "tuesday");
    const revoked = await store.revoke(id, "friday");
    expect(revoked).toMatchObject({ id, last_used_at: "monday", revoked_at: "tuesday" });
    expect(Object.fromEntries(await store.byDigest())).toEqual({ one: revoked, two: other });
    expect(await store.revoke("k003", "friday")).toBeUndefined();
  });
}
