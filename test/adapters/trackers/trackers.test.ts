import { readdirSync, readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { JsonlTracker } from "../../../src/adapters/trackers/jsonl-tracker.ts";
import { MlflowTracker } from "../../../src/adapters/trackers/mlflow-tracker.ts";
import { decodeRecords, stepAfter, TensorboardTracker } from "../../../src/adapters/trackers/tensorboard-tracker.ts";
import { trackerContract } from "../../../src/testing/contracts/tracker.ts";
import { mlflowStandIn } from "../../support/mlflow-stand-in.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";

const filesOf = (root, id) => readdirSync(join(root, "runs", id)).map((name) => join(root, "runs", id, name));

describe("metrics.jsonl", () => {
  trackerContract(() => {
    const root = scratchFolder();
    const lines = (id) => readFileSync(filesOf(root, id)[0], "utf8").trim().split("\n");
    const read = (id) => lines(id).map((line) => [JSON.parse(line).step, JSON.parse(line).loss]);
    return { tracker: new JsonlTracker(root), read };
  });
});

describe("TensorBoard", () => {
  trackerContract(() => {
    const root = scratchFolder();
    function read(id) {
      let points = [];
      for (const event of filesOf(root, id).flatMap((file) => [...decodeRecords(readFileSync(file))])) {
        const next = stepAfter(event) ?? Number.POSITIVE_INFINITY;
        // The only scalar is the last field of its event.
        if (event.includes("loss")) points.push([next - 1, event.readFloatLE(event.length - 4)]);
        else points = points.filter(([step]) => step < next);
      }
      return points;
    }
    return { tracker: new TensorboardTracker(root), read };
  });

  test("a step that a crash tore is asked for again", async () => {
    const root = scratchFolder();
    const tracker = new TensorboardTracker(root);
    await (await tracker.open({ id: "e001" }, 0)).log([0, 1].map((step) => ({ step, loss: 1e300 })));
    const [file] = filesOf(root, "e001");
    truncateSync(file, statSync(file).size - 6);
    expect((await tracker.open({ id: "e001" }, 2)).nextStep).toBe(1);
  });
});

describe("MLflow, on a stand-in", () => {
  const open = async () => {
    const { url, history } = await mlflowStandIn();
    return { tracker: new MlflowTracker({ base_url: url, experiment: "x" }, {}), read: (id) => history(id, "loss") };
  };
  trackerContract(open, { forgets: false });
});
