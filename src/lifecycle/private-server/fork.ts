import { fork } from "node:child_process";
import type { Socket } from "node:net";
import { extname } from "node:path";
import { deserializeError, type SerializedError, TunesmithError } from "../../domain/errors.ts";
import type { PrivateServer, PrivateServerOptions } from "./protocol.ts";

/** The only message that a private server's process sends to its parent: its address, or why it could not start. */
export type StartupMessage = { readonly server: Omit<PrivateServer, "release"> } | { readonly error: SerializedError };

/**
 * Starts a private server in its own process and process group, so that other commands can keep using it after this
 * command ends, is interrupted or is killed.
 */
export async function forkPrivateServer(options: PrivateServerOptions): Promise<PrivateServer> {
  const entry = new URL(`../../private-server${extname(import.meta.url)}`, import.meta.url);
  const child = fork(entry, [JSON.stringify(options)], { detached: true, stdio: ["ignore", "pipe", "pipe", "ipc"] });
  // All that the server prints, such as a custom scorer's logs, goes to this command's standard error. It is piped, not
  // inherited, or a program that reads the command's output to the end would have to wait until the server exits.
  const logs = [child.stdout, child.stderr] as Socket[];
  for (const log of logs) log.pipe(process.stderr, { end: false });
  const report = await new Promise<StartupMessage>((resolve, reject) => {
    child.once("message", resolve).once("error", reject);
    child.once("close", (code, signal) => {
      reject(new TunesmithError("server_unreachable", `The private server ended as it started (${signal ?? code}).`));
    });
  });
  const release = (): void => {
    if (child.connected) child.disconnect();
    child.unref();
    for (const log of logs) log.unref();
  };
  if ("server" in report) return { ...report.server, release };
  release();
  throw deserializeError(report.error);
}
