import type { Server, ServerResponse } from "node:http";

/** A run can outlast any wait, and whoever follows it can carry on at another node, or after the restart. */
const RUN_EVENTS = /^\/v1\/runs\/[^/]+\/events(\?|$)/;

/** The answers that a server owes. */
export class RequestsInFlight {
  private readonly owed = new Map<ServerResponse, Promise<void>>();

  constructor(private readonly server: Server) {
    server.prependListener("request", ({ url = "" }, response) => {
      if (!server.listening) response.shouldKeepAlive = false;
      if (RUN_EVENTS.test(url)) return;
      const answered = new Promise<void>((resolve) => response.once("close", resolve));
      this.owed.set(
        response,
        answered.finally(() => this.owed.delete(response)),
      );
    });
  }

  /** Waits for those owed now, while the server goes on taking requests. */
  async answered(): Promise<void> {
    await Promise.all(this.owed.values());
  }

  /** Takes no more connections, and waits until nothing is owed. */
  async drain(): Promise<void> {
    this.server.close();
    while (this.owed.size > 0) await this.answered();
  }
}
