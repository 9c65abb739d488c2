import { inject, injectable } from "inversify";
import { type Dataset, pinnedRef, rowIds } from "../../domain/data/datasets/dataset.ts";
import type { HubSplit } from "../../domain/data/datasets/import-export.ts";
import type { RowValues, SourceRow } from "../../domain/data/datasets/row.ts";
import { orUndefined, TunesmithError } from "../../domain/errors.ts";
import type { ProjectEvalDefinition } from "../../domain/evaluation/catalogue/project-eval.ts";
import type { EvalRequest } from "../../domain/evaluation/eval-spec.ts";
import { withDefaults } from "../../domain/models/chat-defaults.ts";
import { Pcg64 } from "../../domain/random.ts";
import { specError } from "../../domain/validation.ts";
import type { StoredRow } from "../../ports/dataset-store.ts";
import type { Project } from "../../ports/project.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { ImportDataset } from "../data/datasets/import-dataset.ts";
import { TOKENS } from "../tokens.ts";

/** The import happens while the run is being submitted, so it must end before the client gives up. */
const HUB_TIMEOUT_MS = 240_000;

/** Turns a named eval's rows into an ordinary dataset, so that its runs pin them like any others. */
@injectable()
export class EvalDatasetBuilder {
  constructor(
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(ImportDataset) private readonly importer: ImportDataset,
    @inject(TOKENS.project) private readonly project: Project,
  ) {}

  async store(name: string, definition: ProjectEvalDefinition, request: EvalRequest): Promise<Dataset> {
    const { dataset, columns, seed = 0 } = request;
    const source = dataset === undefined ? await this.ownRows(name, definition) : await this.datasets.get(dataset);
    const { toCase } = definition;
    const converted = source.origin.type === "eval" && source.origin.source !== undefined;
    // If the request names both a dataset and its `columns`, the rows are read as those say and are not converted.
    if (!toCase || converted || (dataset !== undefined && columns !== undefined)) return source;

    const ids = rowIds(source);
    const convert = (row: StoredRow): RowValues => withDefaults({}, toCase(row, new Pcg64([seed, row.id])));
    await checkRows(this.datasets.scan(source, ids), convert);
    return this.datasets.save({
      name: `eval.${name}`,
      origin: { type: "eval", eval: name, source: pinnedRef(source) },
      rows: mapRows(this.datasets.scan(source, ids), convert),
    });
  }

  private ownRows(name: string, { hub, rows, data, settings }: ProjectEvalDefinition): Promise<Dataset> {
    const stored = `eval.${name}`;
    if (rows) return this.datasets.save({ name: stored, origin: { type: "eval", eval: name }, rows: numbered(rows) });
    if (data) {
      const added = this.datasets.add({ name: stored, bytes: this.project.read(data) });
      return explained(added, (fault) => `The eval "${name}" takes its rows from ${data}. ${fault}`);
    }
    if (hub) {
      const advice = `Or download ${hub.id} yourself, and give the file as \`dataset\`.`;
      return explained(this.fromHub(hub), (fault) => `The eval "${name}" needs its rows. ${fault} ${advice}`);
    }
    if (settings.dataset !== undefined) return this.datasets.get(settings.dataset);
    throw specError("dataset", `the eval "${name}" has no rows of its own. Name a dataset.`);
  }

  /**
   * Imports a Hub dataset the first time only, so later runs need no network and ask the same questions even if it
   * changes.
   */
  private async fromHub(hub: HubSplit): Promise<Dataset> {
    const name = ["hub", hub.id, hub.config, hub.split]
      .filter(Boolean)
      .join(".")
      .replace(/[^\w.-]/g, ".");
    const imported = await orUndefined(this.datasets.get(name), "unknown_dataset");
    if (imported) return imported;
    const signal = AbortSignal.timeout(HUB_TIMEOUT_MS);
    return this.importer.run({ ...hub, name }, signal).catch((cause: unknown) => {
      throw signal.aborted
        ? new TunesmithError("hub_unreachable", "The Hub is too slow. Try again.", { cause })
        : cause;
    });
  }
}

async function explained(work: Promise<Dataset>, explain: (fault: string) => string): Promise<Dataset> {
  try {
    return await work;
  } catch (cause) {
    if (!(cause instanceof TunesmithError)) throw cause;
    const code = cause.code === "invalid_config" ? "invalid_spec" : cause.code;
    throw new TunesmithError(code, explain(cause.message), { faults: cause.faults, cause });
  }
}

async function* numbered(rows: readonly RowValues[]): AsyncGenerator<SourceRow> {
  for (const [index, values] of rows.entries()) yield { line: index + 1, values };
}

async function* mapRows(
  rows: AsyncIterable<StoredRow>,
  convert: (row: StoredRow) => RowValues,
): AsyncGenerator<SourceRow> {
  for await (const row of rows) yield { line: row.line, values: convert(row) };
}
