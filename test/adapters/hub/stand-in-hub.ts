import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

export const REPO = "acme/model";

const digest = (algorithm, text) => createHash(algorithm).update(text).digest("hex");

export async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** One repository behind the Hub's routes, listed two files a page, with its weights on a second origin. */
export async function standInHub(files: Record<string, string | Buffer>) {
  const hub = {
    url: "",
    commit: "a".repeat(40),
    requests: [],
    /** Set to answer every request to the Hub. */
    answer: undefined,
    /** Set to answer requests for weights. */
    serveWeights: (response, content, start) => response.writeHead(start ? 206 : 200).end(content.slice(start)),
  };

  const cdn = await listen(({ url, headers }, response) => {
    hub.requests.push({ at: "cdn", ...headers });
    hub.serveWeights(response, files[url.slice(1)], Number(/\d+/.exec(headers.range ?? "0")));
  });

  const origin = await listen(({ url, headers }, response) => {
    hub.requests.push({ at: "hub", ...headers });
    if (hub.answer) return hub.answer(response);
    const { pathname, searchParams } = new URL(url, hub.url);
    if (pathname === `/api/models/${REPO}/revision/main`) return response.end(JSON.stringify({ sha: hub.commit }));
    if (pathname === `/api/models/${REPO}/tree/${hub.commit}`) {
      const from = Number(searchParams.get("cursor"));
      const entries = Object.entries(files).map(([path, content]) => ({
        type: "file",
        path,
        size: content.length,
        oid: digest("sha1", `blob ${content.length}\0${content}`),
        lfs: path.endsWith(".safetensors") ? { oid: digest("sha256", content) } : undefined,
      }));
      if (from + 2 < entries.length)
        response.setHeader("link", `<${hub.url}${pathname}?cursor=${from + 2}>; rel="next"`);
      return response.end(JSON.stringify(entries.slice(from, from + 2)));
    }
    const name = pathname.replace(`/${REPO}/resolve/${hub.commit}/`, "");
    if (!(name in files)) return response.writeHead(401).end();
    return name.endsWith(".safetensors")
      ? response.writeHead(302, { location: `${cdn.url}/${name}` }).end()
      : response.end(files[name]);
  });

  hub.url = origin.url;
  return hub;
}
