/** The entry point of a private server's process. */
import { messageOf, TunesmithError } from "./domain/errors.ts";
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
  const known = error instanceof TunesmithError ? { code: error.code, faults: error.faults } : {};
  report({ error: { message: messageOf(error), ...known } });
}
