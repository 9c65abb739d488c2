import type { Server, ServerResponse } from "node:http";

/**
 * Shutdown does not wait for a run's event stream. It can last for hours, and its client can reconnect to another node
 * or after the restart.
 */
const RUN_EVENTS = /^\/v1\/runs\/[^/]+\/events(\?|$)/;

/** Tracks the requests that a server has not answered yet, so that shutdown can wait for them. */
export class RequestsInFlight {
  private readonly pending = new Map<ServerResponse, Promise<void>>();

  constructor(private readonly server: Server) {
    server.prependListener("request", ({ url = "" }, response) => {
      if (!server.listening) response.shouldKeepAlive = false;
      if (RUN_EVENTS.test(url)) return;
      const answered = new Promise<void>((resolve) => response.once("close", resolve));
      this.pending.set(
        response,
        answered.finally(() => this.pending.delete(response)),
      );
    });
  }

  /** Waits for the requests that are pending now. The server keeps accepting new ones. */
  async answered(): Promise<void> {
    await Promise.all(this.pending.values());
  }

  /** Stops accepting connections, and waits until no request is pending. */
  async drain(): Promise<void> {
    this.server.close();
    while (this.pending.size > 0) await this.answered();
  }
}
