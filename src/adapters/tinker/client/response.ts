import type { IncomingHttpHeaders } from "node:http";
import type { z } from "zod";
import { isRecord } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { parseJson } from "../../../domain/text/json.ts";
import { PROTOBUF } from "../wire/protobuf.ts";

const MAX_DETAIL = 1000;

/**
 * A Tinker server's response. The body is read in full, so a connection that drops halfway counts as a network failure.
 */
export class TinkerResponse {
  constructor(
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
    readonly bytes: Buffer,
  ) {}

  get isProtobuf(): boolean {
    return this.headers["content-type"]?.includes(PROTOBUF) ?? false;
  }

  /** Parses the body as JSON. Returns undefined if it does not fit the schema. */
  match<Schema extends z.ZodType>(schema: Schema): z.output<Schema> | undefined {
    return schema.safeParse(this.json()).data;
  }

  as<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    return this.match(schema) ?? notTinker();
  }

  protobuf(): Uint8Array {
    return this.isProtobuf ? this.bytes : notTinker();
  }

  /** The server's message for a failure. It is redacted, because it may quote the request's credentials. */
  detail(redact: (text: string) => string): string {
    const body = this.json();
    const detail = isRecord(body) ? (body.detail ?? body.error ?? body.message) : undefined;
    if (detail === undefined) return `HTTP ${this.status}`;
    return redact(typeof detail === "string" ? detail : JSON.stringify(detail)).slice(0, MAX_DETAIL);
  }

  private json(): unknown {
    return parseJson(this.bytes.toString());
  }
}

function notTinker(): never {
  throw new TunesmithError(
    "server_unreachable",
    "The back end's answer is not in Tinker's protocol. Check the provider's base_url, and that the server takes SDK 0.25 or later.",
  );
}
