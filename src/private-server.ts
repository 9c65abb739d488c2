/** The entry point of a private server's process. */
import { serializeError } from "./domain/errors.ts";
import type { StartupMessage } from "./lifecycle/private-server/fork.ts";
import { startPrivateServer } from "./lifecycle/private-server/server.ts";

// Write errors are ignored, because the command that started this server may have exited.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
// A supervisor may signal a command and its server together. The command then needs the server to cancel its run.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
const report = (message: StartupMessage): void => void process.send?.(message, () => {});

async function start(): Promise<void> {
  // It exits explicitly, because a project's own code may have left a timer or a connection open.
  const { release, ...server } = await startPrivateServer(JSON.parse(process.argv[2] ?? ""), () => process.exit());
  if (process.connected) process.once("disconnect", release);
  else release();
  report({ server });
}

start().catch((error: unknown) => report({ error: serializeError(error) }));
