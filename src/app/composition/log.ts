import { appendFileSync, fstatSync } from "node:fs";
import { type DestinationStream, destination, type Logger, pino } from "pino";
import type { Config } from "../config/config.ts";
import { withoutKeys } from "../operations/access/secrets.ts";

const STDERR = 2;

export function openLog({ log: { level }, env }: Config): Logger {
  const hooks = { streamWrite: (line: string) => withoutKeys(line, env.TUNESMITH_API_KEY) };
  return pino({ level, hooks }, fstatSync(STDERR).isFile() ? lossyFile(STDERR) : destination(STDERR));
}

/** Drops the lines that a full disk has no room for. Pino's own stream would end the process, or hang it at exit. */
function lossyFile(fd: number): DestinationStream {
  let mayBeTorn = false;
  return {
    write(line) {
      try {
        appendFileSync(fd, mayBeTorn ? `\n${line}` : line);
        mayBeTorn = false;
      } catch {
        mayBeTorn = true;
      }
    },
  };
}
