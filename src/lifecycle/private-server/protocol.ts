/**
 * A private server runs for as long as any command is attached to it. A command attaches by upgrading a request to
 * this protocol, and stays attached until it ends the connection, which the system also does if the command is killed.
 */
export const ATTACH_PROTOCOL = "tunesmith-attach";

/** What the server sends to the last command that detaches, before it closes. */
export const CLOSING = "closing";

export interface PrivateServerOptions {
  readonly dataDir: string;
  readonly configFile?: string;
}

/** A server that a command starts in the background when no other server holds the data folder. */
export interface PrivateServer {
  readonly url: string;
  readonly key: string;
  readonly hasWorkers: boolean;
  /** Called by the command that started the server, once it has attached. Until then the server stays open for it. */
  release(): void;
}

/** Starts a private server. Rejects with `conflict` if another process holds the data folder. */
export type StartPrivateServer = (options: PrivateServerOptions) => Promise<PrivateServer>;
