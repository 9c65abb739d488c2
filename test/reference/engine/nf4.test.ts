import { join } from "node:path";
import { expect, test } from "vitest";
import { quantizeNf4 } from "../../../src/adapters/engine/weights/nf4-matrix.ts";
import { fillUniform } from "../../../src/domain/random.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("bitsandbytes", [TORCH, "bitsandbytes==0.51.0"]);

test("nf4 has the codes and scales of bitsandbytes", async () => {
  const values = fillUniform(new Float32Array(64 * 500), 1, [0]).map((value) => value ** 3);
  const { codes, scales } = quantizeNf4(values);
  const theirs = await python.run(join(import.meta.dirname, "nf4.py"), [...values]);
  expect({ codes: [...codes], scales: [...scales] }).toEqual(theirs);
});
