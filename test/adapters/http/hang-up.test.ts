import { once } from "node:events";
import { request } from "node:http";
import { fastify } from "fastify";
import { expect, it, onTestFinished } from "vitest";
import { hangUpSignal } from "../../../src/adapters/http/api.ts";

it.each(["before", "after"])("aborts when the client hangs up %s the signal is made", async (when) => {
  const api = fastify();
  onTestFinished(() => api.close());
  const arrived = new Promise((resolve) => api.get("/", (_, reply) => resolve({ reply })));
  const sent = request(await api.listen({ host: "127.0.0.1", port: 0 })).on("error", () => {});
  sent.end();
  const { reply } = await arrived;

  const early = when === "after" ? hangUpSignal(reply) : undefined;
  expect(early?.aborted).toBeFalsy();
  sent.destroy();
  await once(reply.raw, "close");
  expect((early ?? hangUpSignal(reply)).aborted).toBe(true);
});
