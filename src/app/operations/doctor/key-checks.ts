import { isLoopback, isReachableByOthers } from "../../../domain/operations/access/server-settings.ts";
import type { Config, ProviderConfig } from "../../config/config.ts";
import { type Finding, failed, ok, warning } from "./finding.ts";

const SHORT_KEY = 20;

/** Only whether each variable is set. Trying a key could cost money. */
export function checkKeyVariables(
  { providers, vectors, trackers, env }: Config,
  keyVariableOf: (provider: ProviderConfig) => string | undefined,
): Finding[] {
  const users: [string, string | undefined][] = [
    ...Object.entries(providers)
      .filter(([, { type }]) => type !== "local")
      .map(([name, provider]): [string, string | undefined] => [`providers.${name}`, keyVariableOf(provider)]),
    ...[["vectors", vectors] as const, ...trackers.map((each) => [`trackers.${each.type}`, each] as const)].flatMap(
      ([name, settings]): [string, string | undefined][] =>
        "api_key_env" in settings ? [[name, settings.api_key_env]] : [],
    ),
  ];
  return users.map(([check, variable]) => {
    if (variable === undefined) return ok(check, "It names no key variable, so there is none to check.");
    const key = env[variable]?.trim();
    if (!key) return failed(check, `${variable} is not set. Set it in the environment or in .env.`);
    if (/^[!-~]+$/.test(key)) return ok(check, `${variable} is set.`);
    return failed(check, `${variable} holds a space or another character that no key has. Paste it again.`);
  });
}

/** `stored` counts the keys that are not revoked, and is undefined if the database could not be asked. */
export function checkAccess({ server, env }: Config, stored: number | undefined): Finding {
  const given = env.TUNESMITH_API_KEY;
  const isOpen = isReachableByOthers(server);
  const address = `Listening on ${server.host} ${isOpen ? "lets other machines in" : "admits only this machine"}`;
  if (given && isOpen && given.length < SHORT_KEY) {
    return warning("keys", `${address}, and TUNESMITH_API_KEY could be guessed. Use \`tunesmith keys create NAME\`.`);
  }
  const keys = [given && "TUNESMITH_API_KEY", stored && `${stored} stored ${stored === 1 ? "key" : "keys"}`].filter(
    Boolean,
  );
  if (keys.length > 0) return ok("keys", `${address}, and takes ${keys.join(" and ")}.`);
  if (!isOpen) return ok("keys", `${address}, so it needs no key.`);
  if (stored === undefined) return warning("keys", `${address}. Mend the database, then check that it has a key.`);
  const advice = "Run `tunesmith keys create NAME`, or set TUNESMITH_API_KEY";
  return failed(
    "keys",
    `${address}, and there is no key. ${advice}${isLoopback(server.host) ? "" : ", or use 127.0.0.1"}.`,
  );
}
