import type { Container } from "inversify";
import { Authenticator } from "../../../app/operations/access/authenticator.ts";
import { TOKENS } from "../../../app/tokens.ts";
import type { Api } from "../api.ts";
import { requireKeys } from "./keys.ts";
import { refuseOddNames } from "./names.ts";
import { isPublic } from "./policy.ts";
import { refuseOtherSites, siteCheck } from "./sites.ts";

/** Guards every route that is added after it, before any body is read. */
export async function addGuards(api: Api, container: Container): Promise<void> {
  const { server, limits } = container.get(TOKENS.config);
  const callers = container.get(Authenticator);
  await callers.checkAddress();

  const checkSite = siteCheck(server);
  api.addHook("onRequest", async ({ headers, method, routeOptions }) => {
    checkSite(headers);
    if (!isPublic(method, routeOptions.url)) refuseOtherSites(headers);
  });
  await requireKeys(api, callers, limits);
  api.addHook("onRequest", refuseOddNames);
}
