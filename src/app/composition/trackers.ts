import type { Container } from "inversify";
import { JsonlTracker } from "../../adapters/trackers/jsonl-tracker.ts";
import { MlflowTracker } from "../../adapters/trackers/mlflow-tracker.ts";
import { TensorboardTracker } from "../../adapters/trackers/tensorboard-tracker.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { artifactFolder } from "./artifacts.ts";

/** Needs the artifact store and the queue to be bound. */
export function bindTrackers(container: Container, config: Config, dataDir: string): void {
  const folder = artifactFolder(config, dataDir);
  const bucket = config.artifacts.type === "s3" ? container.get(TOKENS.artifacts) : undefined;
  // Appending needs a file that only one process writes.
  const appends = !bucket && !container.get(TOKENS.queue).isShared;
  container.bind(TOKENS.jsonlTracker).toConstantValue(appends ? new JsonlTracker(folder) : undefined);
  const trackers = config.trackers.map((each) => {
    const tracker =
      each.type === "mlflow" ? new MlflowTracker(each, config.env) : new TensorboardTracker(folder, bucket);
    return [each.type, tracker] as const;
  });
  container.bind(TOKENS.trackers).toConstantValue(new Map(trackers));
}
