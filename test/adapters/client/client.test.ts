import { once } from "node:events";
import { createServer } from "node:http";
import { expect, it, onTestFinished } from "vitest";
import { createClient } from "../../../src/adapters/client/client.ts";
import { collect } from "../../../src/domain/page.ts";

/** A client of a stand-in that gives the answers in turn, and the last one from then on. */
async function scripted(...answers) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    (answers[requests.length - 1] ?? answers.at(-1))(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const url = `http://127.0.0.1:${server.address().port}/`;
  return { requests, url, client: createClient({ url, apiKey: "k" }) };
}

const json =
  (body, status = 200) =>
  (response) =>
    response.writeHead(status).end(JSON.stringify(body));
const sse = (id, event, data) => `id: ${id}\nevent: ${event}\ndata: ${JSON.stringify(data)}\n\n`;

it("follows a list's cursor, and sends its key", async () => {
  const { client, requests } = await scripted(
    json({ data: [1], next_cursor: "a&b" }),
    json({ data: [2], next_cursor: null }),
  );
  expect(await collect(client.runs())).toEqual([1, 2]);
  expect(requests.map(({ url }) => url)).toEqual(["/v1/runs?limit=1000", "/v1/runs?limit=1000&cursor=a%26b"]);
  expect(requests[0].headers.authorization).toBe("Bearer k");
});

it("takes a key and an address as they are pasted, and blames a damaged key on the key", async () => {
  const { url, requests } = await scripted(json({}));
  await createClient({ url: `${url}v1/`, apiKey: " k\r\n" }).run("e001");
  expect(requests[0]).toMatchObject({ url: "/v1/runs/e001", headers: { authorization: "Bearer k" } });
  for (const apiKey of ["tml-12\n34", "tml-1234\u200b"]) {
    expect(() => createClient({ url, apiKey })).toThrow(/API key holds a line break or another character/);
  }
});

it("waits out a rate limit, but not for ever, and not a full queue", async () => {
  const refusal = (code, seconds) => (response) =>
    response.writeHead(429, { "retry-after": seconds }).end(JSON.stringify({ code, detail: "Later." }));
  const limited = refusal("rate_limited", 0);
  const patient = await scripted(limited, limited, json({ id: "k001" }));
  expect(await patient.client.createKey({ name: "ann" })).toEqual({ id: "k001" });

  for (const [answer, code, tries] of [
    [limited, "rate_limited", 6],
    [refusal("queue_full", 0), "queue_full", 1],
  ]) {
    const { client, requests } = await scripted(answer);
    await expect(client.createKey({ name: "ann" })).rejects.toMatchObject({ code });
    expect(requests).toHaveLength(tries);
  }
});

it("resumes events after the last one that arrived whole", async () => {
  const { client, requests } = await scripted(
    (response) => response.end(`${sse(0, "metrics", { step: 0 })}id: 1\nevent: metrics\ndata: {"st`),
    (response) => response.destroy(),
    json({ code: "storage_unavailable", detail: "The database is away." }, 503),
    (response) => response.write(sse(1, "metrics", { step: 1 }) + sse(1, "run", { status: "succeeded" })),
  );
  const events = await collect(client.events("e001", { retryDelaysMs: [0, 0, 0] }));
  expect(events.map(({ data }) => data)).toEqual([{ step: 0 }, { step: 1 }, { status: "succeeded" }]);
  expect(requests.map(({ headers }) => headers["last-event-id"])).toEqual([undefined, "0", "0", "0"]);
});

it("gives up on a server that stays away", async () => {
  const { client, requests } = await scripted((response) => response.destroy());
  await expect(collect(client.events("e001", { retryDelaysMs: [0, 0] }))).rejects.toMatchObject({
    code: "server_unreachable",
  });
  expect(requests).toHaveLength(3);
});

it("throws the server's problem, without retrying", async () => {
  const { client, requests } = await scripted(json({ code: "not_found", detail: "No such run." }, 404));
  await expect(collect(client.events("e9"))).rejects.toMatchObject({ code: "not_found", message: "No such run." });
  expect(requests).toHaveLength(1);
});

it.each([200, 502])("says so when something else answers with %i", async (status) => {
  const { client } = await scripted((response) => response.writeHead(status).end("<html>"));
  await expect(client.run("e001")).rejects.toThrow(/not as tunesmith does/);
});
