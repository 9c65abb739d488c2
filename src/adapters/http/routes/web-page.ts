import { readFile } from "node:fs/promises";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ApiServer } from "../api.ts";

/** The folder of the built web page. This path is right whether the module runs from src or from dist. */
const BUILT_PAGE = new URL("../../../../dist/web/", import.meta.url);

const FILES = [
  { route: "/", file: "index.html", type: "text/html" },
  { route: "/web/main.js", file: "main.js", type: "text/javascript" },
  { route: "/web/main.css", file: "main.css", type: "text/css" },
  { route: "/web/icon.svg", file: "icon.svg", type: "image/svg+xml" },
];

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "x-content-type-options": "nosniff",
  // Browsers must revalidate the page, so that they never use an old page with an upgraded service.
  "cache-control": "no-cache",
};

export function webPageRoutes(api: ApiServer, folder: URL = BUILT_PAGE): void {
  for (const { route, file, type } of FILES) {
    api.get(route, { schema: { hide: true } }, async (_, reply) => {
      const content = await readFile(new URL(file, folder)).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "ENOENT") throw error;
        throw new TunesmithError(
          "not_found",
          "The web page is not built. Run `npm run build:web`. The API is at /docs.",
        );
      });
      return reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(content);
    });
  }
}
