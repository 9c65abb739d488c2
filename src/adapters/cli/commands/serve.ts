import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { CONFIG_OVERRIDES } from "../arguments.ts";
import type { CliContext } from "../context.ts";

interface ListenOptions {
  readonly host?: string;
  readonly port?: number;
}

const HOST_OPTION = [
  "--host <address>",
  "the address to listen on; any but loopback needs an API key (default: 127.0.0.1)",
] as const;

export function addServeCommand(program: Command, context: CliContext): void {
  program
    .command("serve")
    .description("serve the REST API, and carry on with interrupted runs")
    .argument(...CONFIG_OVERRIDES)
    .option(...HOST_OPTION)
    .option("--port <number>", "the port to listen on; 0 picks a free one (default: 7463)", parsePort)
    .option("--no-worker", "only answer requests, and leave the runs to `tunesmith worker`")
    .action(async (overrides: string[], flags: ListenOptions & { worker: boolean }) => {
      const { dataDir, config: configFile } = context.options;
      const { startService } = await import("../../../service.ts");
      const { url, stop, hasWorkers } = await startService({ dataDir, configFile, overrides, ...flags, resume: true });
      context.output.result({ url }, `Listening on ${url} (open it in a browser; API docs: ${url}/docs)`);
      if (!(await hasWorkers().catch(() => true))) context.output.note("Runs will wait until a worker starts.");
      await stopOnInterrupt(stop, context);
    });

  program
    .command("worker")
    .description("work on the runs in a shared database")
    .argument(...CONFIG_OVERRIDES)
    .option(...HOST_OPTION)
    .option("--port <number>", "offer /healthz, /readyz and /metrics on this port; 0 picks a free one", parsePort)
    .action(async (overrides: string[], address: ListenOptions) => {
      const { dataDir, config: configFile } = context.options;
      const { startWorker } = await import("../../../service.ts");
      const { url, stop } = await startWorker({ dataDir, configFile, overrides, ...address });
      context.output.result({ url: url ?? null }, `Waiting for runs${url ? ` (metrics: ${url}/metrics)` : ""}`);
      await stopOnInterrupt(stop, context);
    });
}

async function stopOnInterrupt(stop: () => Promise<void>, { terminal, output }: CliContext): Promise<void> {
  if (!terminal.interrupted.aborted) await once(terminal.interrupted, "abort");
  output.note("Stopping once the work in progress is saved. Press Ctrl-C again to stop at once.");
  await stop();
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Use a number from 0 to 65535.");
}
