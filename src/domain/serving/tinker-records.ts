import { TunesmithError } from "../errors.ts";
import type { PinnedModel } from "../models/pinned-model.ts";

export type UserMetadata = Readonly<Record<string, string>>;

export interface TinkerLora {
  readonly rank: number;
  readonly trainAttention: boolean;
  readonly trainMlp: boolean;
  readonly trainUnembed: boolean;
}

/** An adapter that a Tinker client trains here, which the protocol calls both a model and a training run. */
export interface TinkerRun {
  readonly id: string;
  /** The base model's name as the client gave it. */
  readonly baseModel: string;
  readonly pinned: PinnedModel;
  readonly shape: TinkerLora;
  readonly metadata?: UserMetadata;
  readonly createdAt: string;
}

/** What a Tinker checkpoint is for: resuming training, sampling, or downloading, in that order. */
export type CheckpointKind = "weights" | "sampler_weights" | "external_weights";

export interface TinkerCheckpoint {
  readonly runId: string;
  readonly kind: CheckpointKind;
  readonly name: string;
  /** Where the back end stored the files. These paths are not derived from the checkpoint's name. */
  readonly statePath: string;
  readonly samplerPath: string;
  readonly metadata?: UserMetadata;
  readonly createdAt: string;
  readonly expiresAt?: string;
}

export function tinkerPath({ runId, kind, name }: Pick<TinkerCheckpoint, "runId" | "kind" | "name">): string {
  return `tinker://${runId}/${kind}/${name}`;
}

/** Names are restricted because clients put them in URLs unescaped, and split a tinker:// path at its slashes. */
export function checkCheckpointName(name: string): void {
  if (/^\w[\w.+=@-]{0,127}$/.test(name)) return;
  throw new TunesmithError(
    "invalid_request",
    `"${name}" cannot name a checkpoint. Use up to 128 letters, digits and _ . + = @ -, starting with a letter or digit.`,
  );
}
