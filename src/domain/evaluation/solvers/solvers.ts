import { z } from "zod";
import { typeOf } from "../../runs/name-or-options.ts";
import { custom } from "./custom.ts";
import { generate, multiTurn, paired, selfCritique } from "./generation.ts";
import { multipleChoice } from "./multiple-choice.ts";
import { chainOfThought, fewShot, promptTemplate, retrieve, systemMessage } from "./prompting.ts";
import type { Solver, SolverDefinition, SolverServices } from "./solver.ts";

/** Every solver, keyed by the `type` in its options. */
const SOLVERS = {
  system_message: systemMessage,
  prompt_template: promptTemplate,
  few_shot: fewShot,
  chain_of_thought: chainOfThought,
  multiple_choice: multipleChoice,
  self_critique: selfCritique,
  multi_turn: multiTurn,
  paired,
  retrieve,
  generate,
  custom,
};

type SolverType = keyof typeof SOLVERS;
type AnySolverSchema = (typeof SOLVERS)[SolverType]["options"];
type SolverOptions = z.output<AnySolverSchema>;

const solverOptionsSchema = z.discriminatedUnion(
  "type",
  Object.values(SOLVERS).map(({ options }) => options) as [AnySolverSchema, ...AnySolverSchema[]],
);

/** A solver in a spec: either its name, or `{type: NAME, ...options}`. */
export const solverSpecSchema = z.union([
  solverOptionsSchema,
  z.enum(Object.keys(SOLVERS) as SolverType[]).superRefine((type, context) => {
    if (solverOptionsSchema.safeParse({ type }).success) return;
    const keys = Object.keys(SOLVERS[type].options.shape).filter((key) => key !== "type");
    context.addIssue(`${type} needs an option. Write { type: ${type}, ${keys[0]}: ... }.`);
  }),
]);
export type SolverSpec = z.infer<typeof solverSpecSchema>;

export function solverOptionsOf(spec: SolverSpec): SolverOptions {
  return typeof spec === "string" ? solverOptionsSchema.parse({ type: spec }) : spec;
}

export function formatsQuestion(spec: SolverSpec): boolean {
  return definitionOf(spec).formatsQuestion === true;
}

/** Chains solvers into one that applies them in order. */
export async function createChain(specs: readonly SolverSpec[], services: SolverServices): Promise<Solver> {
  const solvers = await Promise.all(specs.map((spec) => definitionOf(spec).create(solverOptionsOf(spec), services)));
  return async (start, ask) => {
    let state = start;
    for (const solve of solvers) state = await solve(state, ask);
    return state;
  };
}

function definitionOf(spec: SolverSpec): SolverDefinition {
  return SOLVERS[typeOf(spec)];
}
