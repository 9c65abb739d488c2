import { serveCalls } from "../../../src/adapters/processes/serve-calls.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";

export default serveCalls(async ({ name, args }) => {
  if (name === "die") process.kill(process.pid, "SIGKILL");
  if (name === "refuse") throw new TunesmithError("invalid_data", "No.");
  return { result: { pid: process.pid, args } };
});
