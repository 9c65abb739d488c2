import { EventEmitter } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, it } from "vitest";
import { admissionHook } from "../../../src/adapters/http/admission.ts";

function setUp() {
  const server = new EventEmitter();
  const hook = admissionHook(server);
  const admitted = [];
  const send = (url) => void hook({ method: "GET", routeOptions: { url } }).then(() => admitted.push(url));
  return { server, send, admitted };
}

it("lets eight requests in each turn, and a read of one run ahead of them all", async () => {
  const { send, admitted } = setUp();
  for (let i = 0; i < 20; i++) send("/v1/runs");
  send("/v1/runs/:id");
  await nextTurn();
  expect(admitted).toEqual(["/v1/runs/:id", ...Array(8).fill("/v1/runs")]);
});

it("holds requests while connections arrive, but not for good", async () => {
  const { server, send, admitted } = setUp();
  send("/v1/runs");
  let turns = 0;
  for (; admitted.length === 0 && turns < 1000; turns++) {
    server.emit("connection");
    await nextTurn();
  }
  expect(turns).toBe(65);
});
