import type { ChatRequest } from "../../../ports/chat-model.ts";
import type { EventReader, ReplyBuilder } from "../reply-builder.ts";

export interface ChatCallMode {
  readonly model: string;
  readonly stream: boolean;
}

/** All that differs between chat APIs over HTTP. It does no I/O. */
export interface ChatProtocol {
  /** The maker's own service, and the usual variable for its key. */
  readonly baseUrl: string;
  readonly keyVariable: string;
  url(baseUrl: string, call: ChatCallMode): string;
  headers(key: string | undefined): Record<string, string | undefined>;
  body(request: ChatRequest, call: ChatCallMode): object;
  reader(reply: ReplyBuilder, request: ChatRequest): EventReader;
}

/** The makers' SDKs take a base address without the API's version, and other clients take it with one. */
export function withVersion(baseUrl: string, version: string): string {
  return /\/v\d\w*$/.test(baseUrl) ? baseUrl : `${baseUrl}/${version}`;
}
