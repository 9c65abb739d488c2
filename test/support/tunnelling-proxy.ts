import dns from "node:dns";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished, vi } from "vitest";
import { listen } from "../adapters/hub/stand-in-hub.ts";

export const REMOTE_HOST = "remote.test";

/** Gives a test's own server a host name that is not loopback. Until the test ends, every name resolves to 127.0.0.1. */
export function asRemote(url: string) {
  const lookup = vi
    .spyOn(dns, "lookup")
    .mockImplementation((_, { all }, done) =>
      process.nextTick(done, null, all ? [{ address: "127.0.0.1", family: 4 }] : "127.0.0.1", 4),
    );
  onTestFinished(() => lookup.mockRestore());
  return url.replace("127.0.0.1", REMOTE_HOST);
}

/** An HTTP proxy that records each tunnel, and connects it to the same port on loopback. */
export async function tunnellingProxy() {
  const { server, url } = await listen(() => {});
  const tunnels = [];
  server.on("connect", ({ url }, socket) => {
    tunnels.push(`http://${url}`);
    const upstream = connect(Number(url.split(":")[1]), "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    pipeline(socket, upstream, socket, () => {});
  });
  return { url, tunnels };
}
