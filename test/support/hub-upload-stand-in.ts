import { hash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const HUB_TOKEN = "hf_stand_in";
/** A file over the first size goes through LFS, and one over the second goes in parts. */
const [LFS_BYTES, PART_BYTES] = [3000, 100_000];

async function listen(answer) {
  const server = createServer(async (request, response) => {
    const [status, json = {}, headers = {}] = answer(request, await buffer(request));
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(json));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The Hub's routes for uploading, as huggingface_hub's source uses them, with its object store at another origin. */
export async function hubUploadStandIn() {
  const hub = { repos: new Map(), requests: [], storeTokens: [], failingPuts: 0 };
  const stored = new Map();

  const store = await listen(({ url, headers }, body) => {
    hub.storeTokens.push(headers.authorization);
    if (hub.failingPuts-- > 0) return [503];
    if (Number(headers["content-length"]) !== body.length) return [411];
    stored.set(url.slice(1), body);
    return [200, {}, { etag: `"${url.slice(1)}"` }];
  });

  function actionsFor({ oid, size }) {
    const parts = Array.from({ length: Math.ceil(size / PART_BYTES) }, (_, i) => [
      String(i + 1).padStart(5, "0"),
      `${store}/${oid}-${i}`,
    ]);
    const inParts = {
      href: `${url}/complete`,
      header: { chunk_size: String(PART_BYTES), ...Object.fromEntries(parts) },
    };
    return { upload: parts.length > 1 ? inParts : { href: `${store}/${oid}` }, verify: { href: `${url}/verify` } };
  }

  const url = await listen(({ method, url: path, headers }, bytes) => {
    const lines = bytes
      .toString()
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    const [body] = lines;
    hub.requests.push({ method, path, lines });
    if (path === "/complete") {
      stored.set(body.oid, Buffer.concat(body.parts.map(({ etag }) => stored.get(JSON.parse(etag)))));
      return [200];
    }
    if (headers.authorization !== `Bearer ${HUB_TOKEN}`) return [401, { error: `Invalid ${headers.authorization}` }];
    if (path === "/verify") return [hash("sha256", stored.get(body.oid) ?? "") === body.oid ? 200 : 404];
    if (path === "/api/validate-yaml") return [200];
    if (path === "/api/repos/create") {
      const id = `${body.organization}/${body.name}`;
      if (hub.repos.has(id)) return [409, { error: "You already created this model repo" }];
      hub.repos.set(id, { private: body.visibility === "private", files: new Map() });
      return [200, { url: `${url}/${id}` }];
    }

    const [, id, action = ""] = /^(?:\/api\/models)?\/([\w-]+\/[\w-]+)(.*)$/.exec(path) ?? [];
    const repo = hub.repos.get(id);
    if (repo && action === "")
      return [200, { id, private: repo.private, siblings: [...repo.files.keys()].map((rfilename) => ({ rfilename })) }];
    if (repo && action === "/preupload/main") {
      const modeOf = ({ path, size }) => ({
        path,
        uploadMode: size > LFS_BYTES ? "lfs" : "regular",
        shouldIgnore: false,
      });
      return [200, { files: body.files.map(modeOf) }];
    }
    if (repo && action === ".git/info/lfs/objects/batch") {
      return [
        200,
        { objects: body.objects.map((each) => (stored.has(each.oid) ? each : { ...each, actions: actionsFor(each) })) },
      ];
    }
    if (!repo || action !== "/commit/main") return [404, { error: "Not found" }];
    for (const { key, value } of lines.slice(1)) {
      repo.files.set(value.path, key === "lfsFile" ? stored.get(value.oid) : Buffer.from(value.content, "base64"));
    }
    return [200, { commitOid: "c".repeat(40), commitUrl: `${url}/${id}/commit/${"c".repeat(40)}` }];
  });
  return Object.assign(hub, { url });
}
