import { buffer } from "node:stream/consumers";
import type { FastifyRequest } from "fastify";
import { pack } from "tar-stream";
import { z } from "zod";
import type { TinkerDownloads } from "../../../app/serving/tinker/downloads.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { tinkerPath } from "../../../domain/serving/tinker-records.ts";
import type { Api } from "../../http/api.ts";
import type { ReplyBody } from "../wire/messages.ts";
import { CHECKPOINT, ofCheckpoint } from "./catalogue.ts";

const ARCHIVE = "checkpoint.tar";

/** Links to a checkpoint, and what they lead to. Older SDKs download one archive, and newer ones each file. */
export function downloadRoutes(api: Api, downloads: TinkerDownloads): void {
  const linkTo = ({ protocol, host }: FastifyRequest, ticket: string, file: string): string =>
    `${protocol}://${host}${api.prefix}/downloads/${ticket}/${file}`;

  api.get(`${CHECKPOINT}/archive`, { schema: ofCheckpoint }, async (request): Promise<ReplyBody<"archive">> => {
    const { ticket, expires } = await downloads.issue(tinkerPath(request.params), request.caller);
    return { url: linkTo(request, ticket, ARCHIVE), expires };
  });

  api.get(`${CHECKPOINT}/external_weights_urls`, { schema: ofCheckpoint }, async (request) => {
    const { ticket, fileNames, expires } = await downloads.issue(tinkerPath(request.params), request.caller);
    return { urls: Object.fromEntries(fileNames.map((file) => [file, linkTo(request, ticket, file)])), expires };
  });

  api.get(
    "/downloads/:ticket/:file",
    { schema: { params: z.object({ ticket: z.string(), file: z.string() }) } },
    async ({ params: { ticket, file } }, reply) => {
      const files = await downloads.redeem(ticket);
      if (file === ARCHIVE) return reply.type("application/x-tar").send(await archiveOf(files));
      if (Object.hasOwn(files, file)) return reply.type("application/octet-stream").send(files[file]);
      throw new TunesmithError("not_found", `This checkpoint has no file ${file}.`);
    },
  );
}

/** As Tinker packs them, with the marker by which its tools know that no file is missing. */
function archiveOf(files: Readonly<Record<string, Uint8Array>>): Promise<Buffer> {
  const archive = pack();
  for (const [name, bytes] of Object.entries(files)) archive.entry({ name }, bytes);
  archive.entry({ name: "checkpoint_complete" }, "");
  archive.finalize();
  return buffer(archive as AsyncIterable<Uint8Array>);
}
