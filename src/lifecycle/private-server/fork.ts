import { fork } from "node:child_process";
import type { Socket } from "node:net";
import { extname } from "node:path";
import { type ErrorCode, type Fault, TunesmithError } from "../../domain/errors.ts";
import type { PrivateServer, PrivateServerOptions } from "./protocol.ts";

/** The one message that the server's process sends. */
export type StartReport =
  | { readonly server: Omit<PrivateServer, "release"> }
  | { readonly error: { readonly message: string; readonly code?: ErrorCode; readonly faults?: readonly Fault[] } };

/**
 * Starts a private server in a process and a process group of its own, so that the other commands keep it when this one
 * ends, is interrupted or is killed.
 */
export async function forkPrivateServer(options: PrivateServerOptions): Promise<PrivateServer> {
  const entry = new URL(`../../private-server${extname(import.meta.url)}`, import.meta.url);
  const child = fork(entry, [JSON.stringify(options)], { detached: true, stdio: ["ignore", "ignore", "pipe", "ipc"] });
  // If it shared this command's standard error, whoever reads that to its end would wait for the other commands too.
  const log = child.stderr as Socket;
  log.pipe(process.stderr);
  const report = await new Promise<StartReport>((resolve, reject) => {
    child.once("message", resolve).once("error", reject);
    child.once("close", (code, signal) => {
      reject(new TunesmithError("server_unreachable", `The private server ended as it started (${signal ?? code}).`));
    });
  });
  const release = (): void => {
    if (child.connected) child.disconnect();
    child.unref();
    log.unref();
  };
  if ("server" in report) return { ...report.server, release };
  release();
  const { code, message, faults } = report.error;
  throw code ? new TunesmithError(code, message, { faults }) : new Error(message);
}
