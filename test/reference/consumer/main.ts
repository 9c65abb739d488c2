/** A user's program, which install.test.ts compiles and runs against the packed package. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createClient, defineEval, type RunSpec, type Solver, type TrainingResult, TunesmithError } from "tunesmith";

const solver: Solver = (state, generate) => generate(state);
defineEval({ rows: [{ input: "Hi", target: "Hello" }], solvers: [solver], scorers: ["exact"] });

const spec: RunSpec = {
  kind: "sft",
  base_model: "builtin/tiny",
  dataset: "pets",
  columns: { input: "pet", target: "says" },
  batch_size: 1,
  epochs: 1,
};
// @ts-expect-error The spec's keys are checked.
({ ...spec, epoch: 2 }) satisfies RunSpec;

const args = ["serve", "--port", "0", "--data-dir", "served", "--json", "log.level=silent"];
const server = spawn("node_modules/.bin/tunesmith", args, { stdio: ["ignore", "pipe", "inherit"] });
try {
  const [greeting] = await once(server.stdout, "data");
  const client = createClient({ url: JSON.parse(greeting).url });

  const { rows } = await client.addDataset({ name: "pets", content: "pet,says\ncat,meow\ndog,woof\n" });
  const { id } = await client.startRun(spec);
  const steps: number[] = [];
  for await (const { event, data } of client.events(id)) if (event === "metrics") steps.push(data.step);
  const { model } = (await client.run(id)).result as TrainingResult;

  const refusal = await client.run("e999").catch((error: unknown) => error instanceof TunesmithError && error.code);
  const internal: string = "tunesmith/dist/domain/errors.js";
  const internals = await import(internal).catch((error: NodeJS.ErrnoException) => error.code);
  console.log(JSON.stringify({ rows, model, steps, refusal, internals }));
} finally {
  server.kill();
}
