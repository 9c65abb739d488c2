import { REPLIES } from "../wire/messages.ts";
import { formatTinkerPath, parseTinkerPath, type TinkerPath } from "../wire/paths.ts";
import { REDIRECTS, type TinkerConnection } from "./connection.ts";
import { INTERACTIVE_ATTEMPTS } from "./retries.ts";

const LISTING_INTERVAL_MS = 5000;
const MAX_LISTINGS = 120;

/** The paths of a model's finished checkpoints. */
export async function listCheckpoints(
  connection: TinkerConnection,
  modelId: string,
  signal?: AbortSignal,
): Promise<string[]> {
  const answer = await connection.call(routeOf(modelId), { signal });
  return answer.as(REPLIES.checkpoints).checkpoints.map(({ tinker_path }) => tinker_path);
}

/** Waits until a checkpoint is listed. This is for a save that the server accepted, but whose response was lost. */
export async function untilListed(
  connection: TinkerConnection,
  checkpoint: TinkerPath,
  signal: AbortSignal,
): Promise<string> {
  const path = formatTinkerPath(checkpoint);
  for (let listing = 0; listing < MAX_LISTINGS; listing++) {
    if ((await listCheckpoints(connection, checkpoint.modelId, signal)).includes(path)) return path;
    await connection.wait(LISTING_INTERVAL_MS, signal);
  }
  throw connection.failure("backend_crashed", `did not finish saving ${path}.`);
}

/** Downloads a checkpoint as a tar or tar.gz. Undefined if the server has no archives, which SDK 0.43 dropped. */
export async function downloadArchive(
  connection: TinkerConnection,
  path: string,
  signal?: AbortSignal,
): Promise<Buffer | undefined> {
  const { modelId, kind, name } = parseTinkerPath(path);
  // The second form is for SkyRL, which identifies a checkpoint by its name alone.
  for (const id of [`${kind}/${encodeURIComponent(name)}`, encodeURIComponent(name)]) {
    const expect = [...REDIRECTS, 400, 404, 405, 410];
    const answer = await connection.call(`${routeOf(modelId)}/${id}/archive`, { signal, expect });
    if (answer.status >= 400) continue;
    return connection.download(answer.headers.location ?? answer.as(REPLIES.archive).url, signal);
  }
  return undefined;
}

/** Deleting a checkpoint that no longer exists is not an error. */
export async function deleteCheckpoint(
  connection: TinkerConnection,
  path: string,
  signal?: AbortSignal,
): Promise<void> {
  const { modelId, kind, name } = parseTinkerPath(path);
  const route = `${routeOf(modelId)}/${kind}/${encodeURIComponent(name)}`;
  await connection.call(route, { method: "DELETE", signal, attempts: INTERACTIVE_ATTEMPTS, expect: [404, 410] });
}

/** The download URL of each file of a model's export, by file name. */
export async function exportUrls(
  connection: TinkerConnection,
  modelId: string,
  name: string,
  signal?: AbortSignal,
): Promise<Record<string, string>> {
  const route = `${routeOf(modelId)}/external_weights/${name}/external_weights_urls`;
  return (await connection.call(route, { signal })).as(REPLIES.fileUrls).urls;
}

function routeOf(modelId: string): string {
  return `training_runs/${encodeURIComponent(modelId).replaceAll("%3A", ":")}/checkpoints`;
}
