import { expect, test } from "vitest";
import { messageOf } from "../../src/domain/errors.ts";

test("a connection refused at each of a host's addresses is told by the first", () => {
  const refusals = ["::1", "127.0.0.1"].map((address) => new Error(`connect ECONNREFUSED ${address}:8000`));
  expect(messageOf(new AggregateError(refusals))).toBe("connect ECONNREFUSED ::1:8000");
  expect(messageOf(new AggregateError(refusals, "Its own words"))).toBe("Its own words");
});
