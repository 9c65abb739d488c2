import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { formatBytes } from "../../../domain/text/quantities.ts";
import { type Finding, failed, ok, warning } from "./finding.ts";

/** Less than one checkpoint of a small model, and less than a few dozen of them. */
const DISK_FAILS_BELOW = 100e6;
const DISK_WARNS_BELOW = 2e9;
/** SmolLM2-135M, which the demo trains. */
const SMALL_MODEL_PARAMETERS = 135e6;

const COUNT = new Intl.NumberFormat("en", { notation: "compact", compactDisplay: "long", maximumSignificantDigits: 2 });

export interface Memory {
  /** The machine's, or the container's limit if that is lower. */
  readonly total: number;
  readonly inContainer: boolean;
  readonly available: number;
  /** What the engine plans on, and the largest model that it would take. */
  readonly planned: number;
  readonly parameters: number;
}

/** `required` is such as `>=20.19`. */
export function checkNode(version: string, required: string): Finding {
  const least = required.replace(/^\D+/, "");
  if (version.localeCompare(least, "en", { numeric: true }) >= 0) return ok("node", `Node ${version}.`);
  return failed("node", `This is Node ${version}. Install ${least} or newer.`);
}

/** A folder that is not there yet is judged by the one in which it would be made. */
export function checkFolder(check: string, folder: string, otherwise: string): Finding {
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

export function judgeSpace(check: string, folder: string, free: number, otherwise: string): Finding {
  const found = `${formatBytes(free)} free for ${folder}.`;
  if (free >= DISK_WARNS_BELOW) return ok(check, found);
  const advice = `Free some space, such as by deleting old runs or datasets, or ${otherwise}.`;
  return (free < DISK_FAILS_BELOW ? failed : warning)(check, `${found} ${advice}`);
}

export function checkMemory({ total, inContainer, available, planned, parameters }: Memory): Finding {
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
