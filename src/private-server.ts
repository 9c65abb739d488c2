/** The entry point of a private server's process. */
import { serializeError } from "./domain/errors.ts";
import type { StartupMessage } from "./lifecycle/private-server/fork.ts";
import { startPrivateServer } from "./lifecycle/private-server/server.ts";

// Write errors are ignored, because the command that started this server may have exited.
process.stderr.on("error", () => {});
const report = (message: StartupMessage): void => void process.send?.(message, () => {});

try {
  const { release, ...server } = await startPrivateServer(JSON.parse(process.argv[2] ?? ""));
  if (process.connected) process.once("disconnect", release);
  else release();
  report({ server });
} catch (error) {
  report({ error: serializeError(error) });
}
