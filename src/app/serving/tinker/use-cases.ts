import { TinkerCheckpoints } from "./checkpoints.ts";
import { TinkerDownloads } from "./downloads.ts";
import { LocalModels } from "./local-models.ts";
import { TinkerSampling } from "./sampling.ts";
import { TinkerSessions } from "./sessions.ts";
import { TinkerTraining } from "./training.ts";

/** What serves Tinker's clients. */
export const TINKER_USE_CASES = [
  LocalModels,
  TinkerSessions,
  TinkerTraining,
  TinkerSampling,
  TinkerCheckpoints,
  TinkerDownloads,
];
