import { Readable } from "node:stream";
import type {
  FastifyBaseLogger,
  FastifyInstance,
  FastifyReply,
  FastifySchema,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import { z } from "zod";
import { TunesmithError } from "../../domain/errors.ts";
import { MAX_PAGE_SIZE } from "../../domain/page.ts";

/** A Fastify server whose routes take their types from their zod schemas. */
export type ApiServer = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  ZodTypeProvider
>;

export const idParams = z.object({ id: z.string() });

/** The empty body of a 204 response. */
export const deletedSchema = z.undefined().describe("Deleted");

/** A `validatorCompiler` for a route that validates its own input, so that its schemas only document it. */
export const skipValidation = () => () => true;

export const pageQuerySchema = z.strictObject({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(100),
  cursor: z.string().optional().describe("The next_cursor of the previous page"),
});

export function pageSchema<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ data: z.ZodArray<Item>; next_cursor: z.ZodNullable<z.ZodString> }> {
  return z.object({ data: z.array(item), next_cursor: z.string().nullable() });
}

/** The query and the response of a route that lists `item`s a page at a time. `filters` are more query parameters. */
export function listOf<Item extends z.ZodType, Filters extends z.ZodRawShape = Record<never, never>>(
  item: Item,
  filters = {} as Filters,
) {
  return { querystring: pageQuerySchema.extend(filters), response: { 200: pageSchema(item) } };
}

/** Returns a function that builds the options of the routes that the OpenAPI document groups under `tag`. */
export function taggedRoute(tag: string) {
  return <Schemas extends FastifySchema>(summary: string, schemas: Schemas) => ({
    schema: { tags: [tag], summary, ...schemas },
  });
}

/** Returns a signal that aborts when the client disconnects or the response ends. */
export function hangUpSignal(reply: FastifyReply): AbortSignal {
  const hungUp = new AbortController();
  const abort = (): void => hungUp.abort(new TunesmithError("invalid_request", "The client hung up."));
  // The client may have disconnected while its request was queued or its API key was being checked.
  if (reply.raw.destroyed) abort();
  else reply.raw.once("close", abort);
  return hungUp.signal;
}

/** Streams a file to the client as an attachment. */
export function sendDownload(
  reply: FastifyReply,
  { filename, contentType }: { filename: string; contentType: string },
  content: Iterable<unknown> | AsyncIterable<unknown>,
): FastifyReply {
  return reply
    .type(contentType)
    .header("content-disposition", `attachment; filename="${filename}"`)
    .send(Readable.from(content, { objectMode: false }));
}
