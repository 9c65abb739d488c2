import { setMaxListeners } from "node:events";
import { injectable } from "inversify";

/** Tells the whole process that it has been asked to stop. */
@injectable()
export class Shutdown {
  private readonly controller = new AbortController();
  /** Aborts as soon as stopping begins, while there is still time to save work and to answer requests. */
  readonly signal: AbortSignal = this.controller.signal;

  constructor() {
    // Every run and every event stream listens to this signal, and Node would report that many listeners as a leak.
    setMaxListeners(0, this.signal);
  }

  begin(): void {
    this.controller.abort();
  }
}
