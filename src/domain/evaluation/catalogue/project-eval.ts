import { z } from "zod";
import { type HubSplit, hubImportSchema } from "../../data/datasets/import-export.ts";
import type { RowValues } from "../../data/datasets/row.ts";
import type { ScorerFunction } from "../../scoring/project-scorer.ts";
import { validate } from "../../validation.ts";
import { evalRequestSchema } from "../eval-spec.ts";
import type { Solver } from "../solvers/solver.ts";
import { type EvalDefinition, type EvalSettings, RUN_KEYS } from "./definition.ts";

/** An eval module's solver and scorer functions, keyed by the index or name that refers to them in the spec. */
export interface EvalModuleFunctions {
  readonly customSolvers?: ReadonlyMap<number, Solver>;
  readonly customScorers?: ReadonlyMap<string, CustomScorer["score"]>;
}

export interface ProjectEvalDefinition extends EvalDefinition {
  /** The path of the eval's data file. */
  readonly data?: string;
  /** The hash of the eval's source, if it is a JavaScript or TypeScript module. */
  readonly hash?: string;
  readonly code?: EvalModuleFunctions;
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

/** A scorer function in an eval's module. */
export interface CustomScorer extends ScorerFunction {
  /** The score's name in results. */
  readonly name: string;
}

type SettingsListItem<Key extends "solvers" | "scorers"> = NonNullable<EvalSettings[Key]>[number];

/** An eval file in `evals/`: the keys of an eval spec, and at most one of `dataset`, `data`, `rows` and `hub`. */
export interface ProjectEval extends Omit<EvalSettings, "solvers" | "scorers"> {
  readonly description?: string;
  /** The path of a data file inside the project, relative to the eval file. */
  readonly data?: string;
  readonly rows?: readonly RowValues[];
  readonly hub?: HubSplit;
  readonly solvers?: readonly (SettingsListItem<"solvers"> | Solver)[];
  readonly scorers?: readonly (SettingsListItem<"scorers"> | CustomScorer)[];
}

/** Type-checks the default export of an eval module, and returns it unchanged. */
export function defineEval(definition: ProjectEval): ProjectEval {
  return definition;
}
