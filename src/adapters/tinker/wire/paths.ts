import { invalidRequest } from "./protobuf.ts";

/** `weights` include the optimizer state, so training can resume from them. `sampler_weights` are only for sampling. */
export type WeightsKind = "weights" | "sampler_weights";

export interface TinkerPath {
  readonly modelId: string;
  readonly kind: WeightsKind;
  readonly name: string;
}

export function formatTinkerPath({ modelId, kind, name }: TinkerPath): string {
  return `tinker://${modelId}/${kind}/${name}`;
}

/** Parses a tinker:// path. A path without a kind is SkyRL's form for sampler weights. */
export function parseTinkerPath(path: string): TinkerPath {
  const [, modelId, kind = "sampler_weights", name] =
    /^tinker:\/\/(?!\.+\/)([^/]+)\/(?:(weights|sampler_weights)\/)?(?!\.+$)([^/]+)$/.exec(path) ?? [];
  if (!modelId || !name) {
    throw invalidRequest(
      `"${path}" is not a checkpoint. Expected tinker://MODEL/weights/NAME or tinker://MODEL/sampler_weights/NAME.`,
    );
  }
  return { modelId, kind: kind as WeightsKind, name };
}

/** The id of a model in a session. The official SDK relies on this format when it resumes training. */
export function modelIdOf(sessionId: string, modelSeqId: number): string {
  return `${sessionId}:train:${modelSeqId}`;
}
