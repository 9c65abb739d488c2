import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract } from "tar-stream";
import { TunesmithError } from "../../domain/errors.ts";
import type { ModelExport, ModelFile } from "../../domain/models/export.ts";
import { HttpClient } from "../shared/http-client.ts";
import { apiMethods } from "./api-methods.ts";
import { ApiTransport, type ClientOptions, type TransportRequest, type TransportResponse } from "./transport.ts";

/** Creates a typed client of the REST API. Lists load a page at a time as they are read. Failures are `TunesmithError`s. */
export function createClient(options: ClientOptions) {
  const transport = new NodeTransport(options);
  return {
    ...apiMethods(transport),

    /** Yields the files of an exported model. Read each file to its end before asking for the next. */
    exportModel(query: ModelExport, signal?: AbortSignal): AsyncIterable<ModelFile> {
      return untar(transport.bytes("/v1/export", { query, signal }));
    },
  };
}

export type TunesmithClient = ReturnType<typeof createClient>;

class NodeTransport extends ApiTransport {
  private readonly http: HttpClient;

  constructor(options: ClientOptions) {
    super(options);
    this.http = new HttpClient(options.env ?? process.env);
  }

  protected async request(url: string, { query = {}, ...init }: TransportRequest): Promise<TransportResponse> {
    const { statusCode, headers, body } = await this.http.request(url, {
      ...init,
      query: Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined)),
      // undici accepts any async iterable as a body, although its types name only `Readable`.
      body: init.body as string | Uint8Array | Readable | undefined,
      // The server responds to an upload or a spec only after checking all of it, so there is no time limit.
      headersTimeout: 0,
    });
    return { status: statusCode, retryAfter: headers["retry-after"]?.toString(), body, json: () => body.json() };
  }
}

/** No path segment may start with a dot, so a file name cannot escape the folder that it is written to. */
const PLAIN_NAME = /^\w[\w.-]*(\/\w[\w.-]*)*$/;

async function* untar(tar: AsyncIterable<Uint8Array>): AsyncGenerator<ModelFile> {
  const archive = extract();
  const received = pipeline(Readable.from(tar), archive);
  // The rejection can be ignored here, because reading the archive or its current entry throws the same error.
  received.catch(() => {});
  for await (const entry of archive) {
    const { name, type, size = 0 } = entry.header;
    if (type !== "file" || !PLAIN_NAME.test(name)) {
      throw new TunesmithError("server_unreachable", `The server sent "${name}", which is not a file of a model.`);
    }
    yield { name, size, bytes: entry as AsyncIterable<Uint8Array> };
  }
  await received;
}
