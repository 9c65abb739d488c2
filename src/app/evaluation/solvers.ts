import { inject, injectable } from "inversify";
import { type Dataset, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { hasCode, TunesmithError, unlessInvalid } from "../../domain/errors.ts";
import { checkEvalColumns, initialState } from "../../domain/evaluation/eval-case.ts";
import type { EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { notationOf } from "../../domain/evaluation/solvers/multiple-choice.ts";
import {
  appendMessage,
  type Generate,
  type Solver,
  type SolverServices,
  type TaskState,
} from "../../domain/evaluation/solvers/solver.ts";
import {
  createChain,
  formatsQuestion,
  type SolverSpec,
  solverOptionsOf,
} from "../../domain/evaluation/solvers/solvers.ts";
import { Pcg64 } from "../../domain/random.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { CollectionSearch } from "../data/retrieval/retrieval.ts";
import type { EmbedOptions } from "../models/embeddings.ts";
import { NamedEvals } from "./named-evals.ts";

/** How many rows are read to tell whether targets name their choices by letter, number or text. */
const NOTATION_ROWS = 1000;

/** Replies with an empty message in place of the model, for a dry run of the solvers. */
export const emptyReply: Generate = async (state) => appendMessage(state, "assistant", "");

/** Checks and opens the solvers of an eval, which turn a row into a reply. */
@injectable()
export class SolverLoader {
  constructor(
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(NamedEvals) private readonly evals: NamedEvals,
    @inject(CollectionSearch) private readonly retrieval: CollectionSearch,
  ) {}

  /**
   * Pins the datasets and collections that the solvers read, so that a resumed or repeated run asks the same questions.
   */
  prepare(spec: EvalSpec, dataset: Dataset): Promise<SolverSpec[]> {
    const { datasets, retrieval } = this;
    const pin = async (solver: SolverSpec, i: number): Promise<SolverSpec> => {
      const options = solverOptionsOf(solver);
      if (options.type === "retrieve") return retrieval.pin(options, `solvers[${i}]`);
      if (options.type === "few_shot" && options.dataset !== undefined) {
        return { ...options, dataset: pinnedRef(await datasets.get(options.dataset)) };
      }
      if (options.type === "multiple_choice" && options.target === undefined) {
        const states: TaskState[] = [];
        // This ignores the run's `limit`, since a few rows seldom show whether the numbering starts at 0 or at 1.
        const ids = selectRows(dataset.rows, { seed: spec.seed, limit: NOTATION_ROWS });
        for await (const row of datasets.scan(dataset, ids)) {
          // A faulty row is reported later, if the run takes it.
          const state = unlessInvalid(() => initialState(row, spec));
          if (state) states.push(state);
        }
        return { ...options, target: notationOf(states, `solvers[${i}]`) };
      }
      return Object.keys(options).length > 1 ? options : solver;
    };
    return Promise.all(spec.solvers.map(pin));
  }

  /**
   * Chains the spec's solvers into one, which always ends in a reply. Without `embedOptions` it is a dry run, which searches
   * no collection.
   */
  async open(spec: EvalSpec, embedOptions?: EmbedOptions): Promise<Solver> {
    const { datasets, evals, retrieval } = this;
    const tools: SolverServices = {
      customSolvers: (await evals.codeOf(spec)).customSolvers,
      search: async (settings, text) => (embedOptions ? retrieval.search(settings, text, embedOptions) : []),
      async examples({ dataset: ref = spec.dataset, columns = spec.columns }, count) {
        const dataset = await datasets.get(ref);
        const word = await createChain(spec.solvers.filter(formatsQuestion), tools);
        const ids = new Pcg64([spec.seed, dataset.rows]).permutation(dataset.rows).slice(0, count);
        const examples = new Map<number, TaskState>();
        try {
          checkEvalColumns(columns, dataset.columns);
          await checkRows(datasets.scan(dataset, ids), async (row) => {
            examples.set(row.id, await word(initialState(row, { columns, seed: spec.seed }), emptyReply));
          });
        } catch (error) {
          if (!hasCode(error, "invalid_data", "invalid_spec")) throw error;
          throw new TunesmithError(error.code, `In few_shot's examples from ${dataset.name}: ${error.message}`);
        }
        return ids.flatMap((id) => examples.get(id) ?? []);
      },
    };
    return createChain([...spec.solvers, "generate"], tools);
  }
}
