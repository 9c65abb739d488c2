import { request } from "node:http";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { FOLDER_HELD, folderKey, folderOwner, isFolderHeld } from "../../app/composition/data-folder.ts";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import { prepareDataFolder } from "../data-folder.ts";
import { ATTACH_PROTOCOL, CLOSING, type PrivateServerOptions, type StartPrivateServer } from "./protocol.ts";

const POLL_MS = 10;
/** How long another process may take to start or to close its server. */
const WAIT_MS = 60_000;
const NOTICE_MS = 5000;

export interface ServerSession {
  readonly url: string;
  readonly key: string | undefined;
  /** Set only if this command started the private server, and did not attach to a running one. */
  readonly started?: { readonly hasWorkers: boolean };
  /** Disconnects from the server. If a private server closes as a result, this waits until the data folder is free. */
  detach(): Promise<void>;
}

interface AttachOptions {
  readonly start: StartPrivateServer;
  readonly signal: AbortSignal;
  /** Tells the user that the command is still waiting, because a process that does not answer holds the data folder. */
  readonly onLongWait: () => void;
}

/** Attaches to the server that holds the data folder, after starting a private one if none does. */
export async function attachToServer(options: PrivateServerOptions, command: AttachOptions): Promise<ServerSession> {
  const { dataDir } = options;
  const deadline = performance.now() + WAIT_MS;
  const notice = setTimeout(() => isFolderHeld(dataDir) && command.onLongWait(), NOTICE_MS);
  try {
    for (;;) {
      const attachment = await tryToAttach(options, command);
      if (attachment) return attachment;
      if (performance.now() > deadline) break;
      await pause(POLL_MS, undefined, { signal: command.signal });
    }
  } finally {
    clearTimeout(notice);
  }
  throw new TunesmithError(
    "conflict",
    `The data folder ${dataDir} is held by another tunesmith that takes no requests, such as a worker or a restore. ` +
      "Wait for it, stop it, or pass --server or another --data-dir.",
  );
}

/** Resolves to undefined if another process is starting or closing its server, in which case the caller retries. */
async function tryToAttach(
  options: PrivateServerOptions,
  { start, signal }: AttachOptions,
): Promise<ServerSession | undefined> {
  const { dataDir } = options;
  const url = folderOwner(dataDir);
  if (url !== undefined) return attach(dataDir, url, folderKey(dataDir), signal);
  await prepareDataFolder(dataDir);
  if (isFolderHeld(dataDir)) return undefined;

  const server = await start(options).catch((error: unknown) => {
    // Only a held data folder is worth retrying. Other conflicts, such as an unfinished restore, do not end by waiting.
    if (!hasCode(error, "conflict") || !messageOf(error).includes(FOLDER_HELD)) throw error;
  });
  if (!server) return undefined;
  const attachment = await attach(dataDir, server.url, server.key, signal).finally(server.release);
  return attachment && { ...attachment, started: server };
}

function attach(dataDir: string, url: string, key: string | undefined, signal: AbortSignal) {
  signal.throwIfAborted();
  const headers = { connection: "upgrade", upgrade: ATTACH_PROTOCOL, authorization: `Bearer ${key}` };
  const upgradeRequest = request(`${url}/healthz`, { headers, agent: false });
  const giveUp = (): void => void upgradeRequest.destroy();
  signal.addEventListener("abort", giveUp);
  return new Promise<ServerSession | undefined>((resolve) => {
    upgradeRequest.on("error", () => resolve(undefined));
    upgradeRequest.on("upgrade", (_, socket) => resolve({ url, key, detach: detachFunction(socket, dataDir, key) }));
    // `tunesmith serve` ignores the upgrade, and runs until it is stopped. A server that is closing answers 503.
    upgradeRequest.on("response", ({ statusCode }) => {
      resolve(statusCode === 503 ? undefined : { url, key, detach: async () => {} });
      upgradeRequest.destroy();
    });
    upgradeRequest.end();
  }).finally(() => signal.removeEventListener("abort", giveUp));
}

function detachFunction(socket: Socket, dataDir: string, key: string | undefined): () => Promise<void> {
  const answer = text(socket).catch(() => "");
  return async () => {
    socket.end();
    if ((await answer) !== CLOSING) return;
    // Waits for this server to release the folder. A different key means that another command has started a new server.
    while (folderKey(dataDir) === key && isFolderHeld(dataDir)) await pause(POLL_MS);
  };
}
