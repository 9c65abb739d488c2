import { invalidRequest } from "./protobuf.ts";

/** `weights` hold optimizer state too, and can be resumed. */
export type WeightsKind = "weights" | "sampler_weights";

export interface TinkerPath {
  readonly modelId: string;
  readonly kind: WeightsKind;
  readonly name: string;
}

export function formatTinkerPath({ modelId, kind, name }: TinkerPath): string {
  return `tinker://${modelId}/${kind}/${name}`;
}

/** Also reads SkyRL's paths to sampler weights, which leave out the kind. */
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

/** The id of a session's model. The official SDK assumes it when it resumes. */
export function modelIdOf(sessionId: string, modelSeqId: number): string {
  return `${sessionId}:train:${modelSeqId}`;
}
