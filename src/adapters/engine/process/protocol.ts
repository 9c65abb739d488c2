import type { SerializedError } from "../../shared/child-process.ts";
import type { Host } from "./host.ts";

export type Method = keyof Host;
export type Argument<M extends Method> = Parameters<Host[M]>[0];
export type Result<M extends Method> = Awaited<ReturnType<Host[M]>>;

export type Request =
  | { readonly id: number; readonly method: Method; readonly argument: unknown; readonly streams: boolean }
  | { readonly id: number; readonly abort: true };

export type Reply =
  | { readonly id: number; readonly token: number; readonly rollout: number }
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: SerializedError };
