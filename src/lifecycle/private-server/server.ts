import { timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { startService } from "../../service.ts";
import { ATTACH_PROTOCOL, CLOSING, type PrivateServer, type PrivateServerOptions } from "./protocol.ts";

/** Starts a service in this process, which saves its runs and stops when the last command has detached. */
export async function startPrivateServer(
  options: PrivateServerOptions,
  onStopped?: () => void,
): Promise<PrivateServer> {
  const overrides = ["log.level=error"];
  const service = await startService({ ...options, overrides, host: "127.0.0.1", port: 0, resume: false });
  const { url, key } = service;
  const starter = {};
  const attached = new Set<object>([starter]);
  const detach = (command: object): void => {
    if (attached.delete(command) && attached.size === 0) void service.stop().finally(onStopped);
  };

  service.http.on("upgrade", (request: IncomingMessage, socket: Duplex) => {
    // Socket errors are ignored, because each is followed by a "close" event.
    socket.on("error", () => {});
    if (attached.size === 0 || !asksToAttach(request, key)) return void socket.destroy();
    attached.add(socket);
    socket.on("close", () => detach(socket));
    socket.on("end", () => {
      socket.end(attached.size === 1 ? CLOSING : "");
      detach(socket);
    });
    socket.write(`HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: ${ATTACH_PROTOCOL}\r\n\r\n`);
    socket.resume();
  });

  try {
    return { url, key, hasWorkers: await service.hasWorkers(), release: () => detach(starter) };
  } catch (error) {
    await service.close();
    throw error;
  }
}

function asksToAttach({ headers }: IncomingMessage, key: string): boolean {
  const [given, wanted] = [Buffer.from(headers.authorization ?? ""), Buffer.from(`Bearer ${key}`)];
  return headers.upgrade === ATTACH_PROTOCOL && given.length === wanted.length && timingSafeEqual(given, wanted);
}
