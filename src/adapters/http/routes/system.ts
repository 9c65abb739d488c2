import type { Api } from "../api.ts";
import { webPageRoutes } from "./web-page.ts";

export function systemRoutes(api: Api): void {
  api.get("/openapi.json", { schema: { hide: true } }, () => api.swagger());
  webPageRoutes(api);
}
