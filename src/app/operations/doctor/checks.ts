import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { isLoopback } from "../../../domain/operations/access/loopback.ts";
import { formatBytes } from "../../../domain/text/quantities.ts";
import type { Config, ProviderConfig } from "../../config/config.ts";
import { isReachableByOthers } from "../../config/service-settings.ts";

export interface DoctorFinding {
  /** What was checked, such as `disk` or `providers.router`. */
  readonly check: string;
  /** `failed` means that the service will not start or some work will not run. `warning` means that it might not. */
  readonly status: "ok" | "warning" | "failed";
  /** What was found and, unless the status is ok, what to do about it. It never contains a secret. */
  readonly message: string;
}

export const ok = (check: string, message: string): DoctorFinding => ({ check, status: "ok", message });
export const warning = (check: string, message: string): DoctorFinding => ({ check, status: "warning", message });
export const failed = (check: string, message: string): DoctorFinding => ({ check, status: "failed", message });

const SHORT_KEY = 20;

/** Checks that each API key variable is set. The keys are not tried, because that could cost money. */
export function checkKeyVariables(
  { providers, vectors, trackers, env }: Config,
  keyVariableOf: (provider: ProviderConfig) => string | undefined,
): DoctorFinding[] {
  const users: { check: string; variable: string | undefined }[] = [];
  for (const [name, provider] of Object.entries(providers)) {
    if (provider.type !== "local") users.push({ check: `providers.${name}`, variable: keyVariableOf(provider) });
  }
  for (const settings of [vectors, ...trackers]) {
    const check = settings === vectors ? "vectors" : `trackers.${settings.type}`;
    if ("api_key_env" in settings) users.push({ check, variable: settings.api_key_env });
  }
  return users.map(({ check, variable }) => {
    if (variable === undefined) return ok(check, "It names no key variable, so there is none to check.");
    const key = env[variable]?.trim();
    if (!key) return failed(check, `${variable} is not set. Set it in the environment or in .env.`);
    if (/^[!-~]+$/.test(key)) return ok(check, `${variable} is set.`);
    return failed(check, `${variable} holds a space or another character that no key has. Paste it again.`);
  });
}

/** `stored` is the number of unrevoked API keys, or undefined if the database could not be read. */
export function checkAccess({ server, env }: Config, stored: number | undefined): DoctorFinding {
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
  if (stored === undefined) return warning("keys", `${address}. Fix the database, then check that it has a key.`);
  const advice = "Run `tunesmith keys create NAME`, or set TUNESMITH_API_KEY";
  return failed(
    "keys",
    `${address}, and there is no key. ${advice}${isLoopback(server.host) ? "" : ", or use 127.0.0.1"}.`,
  );
}

/** Free disk space for less than one checkpoint of a small model fails, and for less than a few dozen warns. */
const DISK_FAILS_BELOW = 100e6;
const DISK_WARNS_BELOW = 2e9;
/** The size of SmolLM2-135M, the model that the demo trains. */
const SMALL_MODEL_PARAMETERS = 135e6;

const COUNT = new Intl.NumberFormat("en", { notation: "compact", compactDisplay: "long", maximumSignificantDigits: 2 });

export interface MemoryInfo {
  /** The machine's memory in bytes, or the container's limit if that is lower. */
  readonly total: number;
  readonly inContainer: boolean;
  readonly available: number;
  /** The memory that the engine assumes it has. `parameters` is the size of the largest model that fits in it. */
  readonly planned: number;
  readonly parameters: number;
}

/** `required` is a version range such as `>=20.19`. */
export function checkNode(version: string, required: string): DoctorFinding {
  const least = required.replace(/^\D+/, "");
  if (version.localeCompare(least, "en", { numeric: true }) >= 0) return ok("node", `Node ${version}.`);
  return failed("node", `This is Node ${version}. Install ${least} or newer.`);
}

/** Checks that a folder is writable and has space. For a missing folder, its nearest existing parent is checked. */
export function checkFolder(check: string, folder: string, otherwise: string): DoctorFinding {
  let nearest = folder;
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) return failed(check, `${nearest} is not a folder. Move it, or ${otherwise}.`);
  try {
    accessSync(nearest, constants.W_OK | constants.X_OK);
  } catch {
    return failed(check, `This user cannot write to ${nearest}. Allow that, or ${otherwise}.`);
  }
  const { bavail, bsize } = statfsSync(nearest);
  return judgeSpace(check, folder, bavail * bsize, otherwise);
}

export function judgeSpace(check: string, folder: string, free: number, otherwise: string): DoctorFinding {
  const found = `${formatBytes(free)} free for ${folder}.`;
  if (free >= DISK_WARNS_BELOW) return ok(check, found);
  const advice = `Free some space, such as by deleting old runs or datasets, or ${otherwise}.`;
  return (free < DISK_FAILS_BELOW ? failed : warning)(check, `${found} ${advice}`);
}

export function checkMemory({ total, inContainer, available, planned, parameters }: MemoryInfo): DoctorFinding {
  const has = `${formatBytes(total)} ${inContainer ? "as the container's limit" : "in all"}`;
  const found = `${has}, ${formatBytes(available)} of it free.`;
  if (planned > total) {
    return warning("memory", `${found} engine.memory_gb is more, so a run could be killed for memory. Lower it.`);
  }
  const within = planned < total ? `Within engine.memory_gb, the` : "The";
  const fits = `${found} ${within} embedded engine can train a model of up to about ${COUNT.format(parameters)} parameters.`;
  if (parameters >= SMALL_MODEL_PARAMETERS) return ok("memory", fits);
  return warning("memory", `${fits} Give it 2 GB or more, or train on a provider of type tinker.`);
}
