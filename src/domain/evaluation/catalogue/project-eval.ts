import { z } from "zod";
import { hubImportSchema } from "../../data/datasets/import-export.ts";
import { validate } from "../../validation.ts";
import { evalRequestSchema } from "../eval-spec.ts";
import type { Solver } from "../solvers/solver.ts";
import type { CustomScorer } from "./define-eval.ts";
import { type EvalDefinition, RUN_KEYS } from "./definition.ts";

/** An eval module's solver and scorer functions, keyed by the index or name that refers to them in the spec. */
export interface CustomFunctions {
  readonly customSolvers?: ReadonlyMap<number, Solver>;
  readonly customScorers?: ReadonlyMap<string, CustomScorer["score"]>;
}

export interface ProjectEvalDefinition extends EvalDefinition {
  /** The path of the eval's data file. */
  readonly data?: string;
  /** The hash of the eval's source, if it is a JavaScript or TypeScript module. */
  readonly hash?: string;
  readonly code?: CustomFunctions;
}

const SOURCES = ["dataset", "data", "rows", "hub"] as const;

const fileSchema = evalRequestSchema
  .omit(RUN_KEYS)
  .extend({
    kind: evalRequestSchema.shape.kind.optional(),
    description: z.string().default(""),
    data: z.string().min(1).optional(),
    rows: z.array(z.record(z.string(), z.json())).min(1).optional(),
    hub: hubImportSchema.pick({ id: true, config: true, split: true }).optional(),
  })
  .refine((file) => SOURCES.filter((key) => file[key] !== undefined).length <= 1, {
    error: `give only one of: ${SOURCES.join(", ")}.`,
  });

/** Parses an eval's YAML file or module export. A spec must be JSON, so each function becomes a `custom` entry. */
export function parseProjectEval(written: Readonly<Record<string, unknown>>): ProjectEvalDefinition {
  const customSolvers = new Map<number, Solver>();
  const customScorers = new Map<string, CustomScorer["score"]>();
  const solvers = mapList(written.solvers, (solver, index) => {
    if (typeof solver !== "function") return solver;
    customSolvers.set(index, solver as Solver);
    return { type: "custom", index };
  });
  const scorers = mapList(written.scorers, (scorer) => {
    const { score, ...options } = typeof scorer === "function" ? { name: scorer.name, score: scorer } : Object(scorer);
    if (typeof score !== "function") return scorer;
    const name = options.name || "custom";
    customScorers.set(name, score);
    return { ...options, type: "custom", name };
  });
  const file = validate(fileSchema, { ...written, solvers, scorers }, "invalid_config");
  const { kind: _, description, data, rows, hub, ...settings } = file;
  return { description: description.trim(), data, rows, hub, settings, code: { customSolvers, customScorers } };
}

/** Maps over a list. Any other value is returned unchanged, for the schema to reject. */
function mapList(value: unknown, change: (item: unknown, index: number) => unknown): unknown {
  return Array.isArray(value) ? value.map(change) : value;
}
