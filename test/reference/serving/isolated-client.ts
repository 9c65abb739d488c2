// Starts a service, and runs a Python script with its URL. The tests start this in a network namespace.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { startService } from "../../../src/service.ts";

const [python, script, folder, ...more] = process.argv.slice(2);
const overrides = ["log.level=error", "calls.repairs=0"];
const service = await startService({ dataDir: join(folder, "data"), port: 0, resume: true, overrides });
const client = spawn(python, [script, `${service.url}/v1`, folder, ...more], { stdio: "inherit" });
[process.exitCode] = await once(client, "exit");
await service.close();
