import { type Command, InvalidArgumentError } from "commander";
import { parse } from "yaml";
import type {
  AddDocumentsResult,
  AddFromDatasetRequest,
  Collection,
} from "../../../domain/data/retrieval/collection.ts";
import type { Document } from "../../../domain/data/retrieval/document.ts";
import { filterSchema, type MetadataFilter } from "../../../domain/data/retrieval/filter.ts";
import { messageOf } from "../../../domain/errors.ts";
import { collect } from "../../../domain/page.ts";
import { validate } from "../../../domain/validation.ts";
import { wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { resolveDatasetArgument } from "../local-files.ts";
import { progressView } from "../progress.ts";
import { table } from "../table.ts";

const WHERE_OPTION = ["--where <filter>", "by metadata, such as 'lang: en, year: {gte: 2020}'", parseFilter] as const;
const PROGRESS_MS = 1000;
const EXCERPT_LENGTH = 100;

export function addCollectionCommands(program: Command, context: CliContext): void {
  const collections = program.command("collections").description("keep documents, and search them by meaning");
  const command = (usage: string, description: string): Command => collections.command(usage).description(description);

  command("create <name>", "make an empty collection")
    .option("--embedder <model>", "the embedding model, which cannot be changed later")
    .action((name: string, { embedder }: { embedder?: string }) =>
      context.connect(async ({ client, output, terminal }) => {
        const made = await client.createCollection({ name, embedder }, terminal.interrupted);
        output.result(made, `Made ${name}, embedded by ${made.embedder.name} in ${made.dimensions} dimensions.`);
      }),
    );

  withUploadOptions(command("add <name> <sources...>", "embed and add each row of these files or datasets"))
    .option("--column <name>", "the column to embed", "text")
    .option("--id-column <name>", "the column of ids, by which documents are replaced")
    .option("--metadata <columns>", "the columns to keep, between commas (default: all the others)")
    .action((name: string, sources: string[], options: { column: string; idColumn?: string; metadata?: string }) =>
      context.connect(async (connection) => {
        const metadata = options.metadata?.split(",").filter(Boolean);
        const columns = { column: options.column, id_column: options.idColumn, metadata };
        let total: AddDocumentsResult = {
          ...(await connection.client.collection(name)),
          added: 0,
          replaced: 0,
          unchanged: 0,
        };
        for (const source of sources) {
          const dataset = await resolveDatasetArgument(connection, source);
          const done = await addWithProgress(connection, total, { dataset, ...columns });
          for (const count of ["added", "replaced", "unchanged"] as const) done[count] += total[count];
          total = done;
        }
        const counts = `${total.added} added, ${total.replaced} replaced, ${total.unchanged} unchanged.`;
        connection.output.result(total, `${counts} ${formatSize(total)}`);
      }),
    );

  command("query <name> <text>", "find the documents nearest to a text")
    .option("-k <count>", "the most to show (default: 4)", wholeNumber)
    .option(...WHERE_OPTION)
    .action((name: string, text: string, options: { k?: number; where?: MetadataFilter }) =>
      context.connect(async ({ client, output, terminal }) => {
        const matches = await client.queryCollection(name, { text, ...options }, terminal.interrupted);
        const rows = matches.map((match) => [match.score.toFixed(3), ...documentCells(match)]);
        output.list(matches, () => table([["SCORE", "ID", "TEXT"], ...rows]), "No documents match.");
      }),
    );

  command("documents <name>", "list a collection's documents")
    .option(...WHERE_OPTION)
    .action((name: string, { where }: { where?: MetadataFilter }) =>
      context.connect(async ({ client, output }) => {
        const found = await collect(client.documents(name, where));
        output.list(found, () => table([["ID", "TEXT"], ...found.map(documentCells)]), "No documents match.");
      }),
    );

  command("delete <name> [ids...]", "delete documents by id or by filter")
    .option(...WHERE_OPTION)
    .action((name: string, ids: string[], { where }: { where?: MetadataFilter }) =>
      context.connect(async ({ client, output }) => {
        const left = await client.deleteDocuments(name, { ids: ids.length > 0 ? ids : undefined, where });
        output.result(left, `${left.deleted} deleted. ${formatSize(left)}`);
      }),
    );

  command("drop <name>", "delete a collection with all its documents").action((name: string) =>
    context.connect(async ({ client, output }) => output.result(await client.dropCollection(name), `Dropped ${name}.`)),
  );

  command("list", "list the collections").action(() =>
    context.connect(async ({ client, output }) => {
      const all = await collect(client.collections());
      const rows = all.map(({ name, revision, documents, embedder }) => [name, revision, documents, embedder.name]);
      const none = "No collections yet. Make one with: tunesmith collections create NAME";
      output.list(all, () => table([["NAME", "REVISION", "DOCUMENTS", "EMBEDDER"], ...rows]), none);
    }),
  );
}

/** Adds documents, and shows progress by polling the collection's size, which grows as each batch is stored. */
async function addWithProgress(
  { client, terminal }: ServerConnection,
  before: Collection,
  source: AddFromDatasetRequest,
): Promise<AddDocumentsResult> {
  const { rows: total } = await client.dataset(source.dataset);
  const view = progressView(terminal);
  let isAdding = true;
  const timer = setInterval(async () => {
    // A failed poll is ignored, because the request that adds the documents reports a lost server.
    const now = await client.collection(before.name).catch(() => undefined);
    if (now && isAdding) view.show({ stage: "embedding", done: now.documents - before.documents, total });
  }, PROGRESS_MS);
  try {
    return await client.addDocuments(before.name, source, terminal.interrupted);
  } finally {
    isAdding = false;
    clearInterval(timer);
    view.stop();
  }
}

/** Parses a metadata filter written in YAML or JSON, with or without the outer braces. */
function parseFilter(text: string): MetadataFilter {
  try {
    return validate(filterSchema, parse(text.trim().startsWith("{") ? text : `{${text}}`), "invalid_request");
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)} Write it as 'lang: en, year: {gte: 2020}'.`);
  }
}

function documentCells({ id, text }: Document): string[] {
  const line = text.replace(/\s+/g, " ").trim();
  return [id, line.length > EXCERPT_LENGTH ? `${line.slice(0, EXCERPT_LENGTH)}...` : line];
}

function formatSize({ name, revision, documents }: Collection): string {
  return `${name}@${revision} holds ${documents}.`;
}
