import { hostname } from "node:os";
import { expect, test } from "vitest";
import { originCheck } from "../../../src/adapters/http/guards/guards.ts";

const listeningOn = (host) => originCheck({ host, allowed_hosts: [] });

test.each(["192.0.2.1:7463", "[2001:db8::1]:7463", "localhost", hostname()])(
  "a server for other machines answers to %s unasked",
  (host) => expect(() => listeningOn("0.0.0.0")({ host, origin: `http://${host}` })).not.toThrow(),
);

test.each([
  ["0.0.0.0", "other.example"],
  ["0.0.0.0", "192.0.2.1.other.example"],
  ["0.0.0.0", undefined],
  ["127.0.0.1", "192.0.2.1"],
  ["127.0.0.1", "localhost.other.example"],
])("a server on %s does not answer to %s", (address, host) => {
  expect(() => listeningOn(address)({ host })).toThrow("server.allowed_hosts");
});
