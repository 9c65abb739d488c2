import { chunks } from "../../../domain/collections.ts";
import type { Dataset, DatasetRow } from "../../../domain/data/datasets/dataset.ts";
import type { DeriveResult, WrittenDeriveRequest } from "../../../domain/data/datasets/derivation.ts";
import type { DatasetExportFormat, FileReadOptions, HubImport } from "../../../domain/data/datasets/import-export.ts";
import type {
  DatasetPreview,
  DatasetReport,
  WrittenPreviewRequest,
  WrittenReportRequest,
} from "../../../domain/data/datasets/report.ts";
import type { PipelineListing } from "../../../domain/data/pipelines/project-pipeline.ts";
import type { PipelineRow, PipelineRowStatus, RowProvenance } from "../../../domain/data/pipelines/row.ts";
import type { PipelineStatus } from "../../../domain/data/pipelines/staleness.ts";
import type {
  AddDocumentsRequest,
  AddDocumentsResult,
  Collection,
  DeleteDocumentsRequest,
  DeleteDocumentsResult,
  NewCollection,
} from "../../../domain/data/retrieval/collection.ts";
import type { Document, DocumentMatch } from "../../../domain/data/retrieval/document.ts";
import type { MetadataFilter } from "../../../domain/data/retrieval/filter.ts";
import type { CollectionQuery } from "../../../domain/data/retrieval/search.ts";
import { rethrowAs } from "../../../domain/errors.ts";
import type { ApiTransport, Paginator, TransportBody, Written } from "../transport.ts";
import { runPath } from "./runs.ts";

export interface AddDatasetRequest extends FileReadOptions {
  readonly name: string;
  /** A file's content, or the rows as objects. */
  readonly content: TransportBody | readonly object[];
  readonly signal?: AbortSignal;
}

export function dataMethods(transport: ApiTransport) {
  return {
    async addDataset({ name, format, encoding, header, sheet, content, signal }: AddDatasetRequest): Promise<Dataset> {
      const headers = { "content-type": "application/octet-stream" };
      const isRows = Array.isArray(content);
      return transport.json("/v1/datasets", {
        method: "POST",
        query: { name, format: isRows ? "jsonl" : format, encoding, header: header?.toString(), sheet },
        headers,
        body: isRows ? jsonLines(content) : (content as TransportBody),
        signal,
      });
    },

    importDataset(request: HubImport, signal?: AbortSignal): Promise<Dataset> {
      return transport.post("/v1/datasets/import", request, signal);
    },

    exportDataset(ref: string, format: DatasetExportFormat, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${datasetPath(ref)}/export`, { query: { format }, signal });
    },

    dataset(ref: string): Promise<Dataset> {
      return transport.json(datasetPath(ref));
    },

    /** `ref` is `name@version`, or a name that has only one version. With `all`, every version of the name is deleted. */
    deleteDataset(ref: string, { all = false } = {}): Promise<void> {
      return transport.delete(datasetPath(ref), { all: String(all) });
    },

    datasets(): Paginator<Dataset> {
      return transport.list("/v1/datasets");
    },

    datasetRows(ref: string): Paginator<DatasetRow> {
      return transport.list(`${datasetPath(ref)}/rows`);
    },

    sampleDataset(ref: string, query: { count: number; seed: number }): Promise<readonly DatasetRow[]> {
      return transport.items(`${datasetPath(ref)}/sample`, query);
    },

    deriveDataset(request: Written<WrittenDeriveRequest>, signal?: AbortSignal): Promise<DeriveResult> {
      return transport.post("/v1/datasets/derive", request, signal);
    },

    datasetReport(ref: string, request: Written<WrittenReportRequest>, signal?: AbortSignal): Promise<DatasetReport> {
      return transport.post(`${datasetPath(ref)}/report`, request, signal);
    },

    previewDataset(ref: string, request: Written<WrittenPreviewRequest>): Promise<DatasetPreview> {
      return transport.post(`${datasetPath(ref)}/preview`, request);
    },

    pipelines(): Paginator<PipelineListing> {
      return transport.list("/v1/pipelines");
    },

    pipelineStatus(): Promise<PipelineStatus[]> {
      return transport.items("/v1/pipelines/status");
    },

    pipelineRows(id: string, status?: PipelineRowStatus): Paginator<PipelineRow> {
      return transport.list(`${runPath(id)}/rows`, { status });
    },

    rowProvenance(dataset: string, row: number): Promise<RowProvenance> {
      return transport.json(`${datasetPath(dataset)}/rows/${row}/provenance`);
    },

    createCollection(collection: NewCollection, signal?: AbortSignal): Promise<Collection> {
      return transport.post("/v1/collections", collection, signal);
    },

    collections(): Paginator<Collection> {
      return transport.list("/v1/collections");
    },

    collection(name: string): Promise<Collection> {
      return transport.json(collectionPath(name));
    },

    dropCollection(name: string): Promise<Collection> {
      return transport.json(collectionPath(name), { method: "DELETE" });
    },

    addDocuments(name: string, request: AddDocumentsRequest, signal?: AbortSignal): Promise<AddDocumentsResult> {
      return transport.post(`${collectionPath(name)}/documents`, request, signal);
    },

    documents(name: string, where?: MetadataFilter): Paginator<Document> {
      return transport.list(`${collectionPath(name)}/documents`, { where: where && JSON.stringify(where) });
    },

    async queryCollection(name: string, query: CollectionQuery, signal?: AbortSignal): Promise<DocumentMatch[]> {
      return (await transport.post<{ data: DocumentMatch[] }>(`${collectionPath(name)}/query`, query, signal)).data;
    },

    deleteDocuments(name: string, request: DeleteDocumentsRequest): Promise<DeleteDocumentsResult> {
      return transport.post(`${collectionPath(name)}/delete`, request);
    },
  };
}

const ROWS_PER_PART = 1000;

/** Writes a row on each line, so that a line number in the server's errors is the row's number. */
function jsonLines(rows: readonly unknown[]): Blob {
  const lines = Array.from(rows, (row, index) =>
    rethrowAs("invalid_data", `Row ${index + 1}`, () => `${JSON.stringify(row ?? null, refuseLossyValue)}\n`),
  );
  return new Blob(Array.from(chunks(lines, ROWS_PER_PART), (part) => part.join("")));
}

/** JSON would silently turn these values into null or {}, or drop them. */
function refuseLossyValue(key: string, value: unknown): unknown {
  const isLost =
    (typeof value === "number" && !Number.isFinite(value)) ||
    ["function", "symbol", "bigint"].includes(typeof value) ||
    [Map, Set, Promise].some((type) => value instanceof type);
  if (!isLost) return value;
  const what = typeof value === "number" ? value : `a ${Object(value).constructor.name}`;
  throw new Error(
    `${key || "it"} is ${what}, which JSON cannot hold. Use text, a number, a boolean, null, a list or a plain object.`,
  );
}

function datasetPath(ref: string): string {
  return `/v1/datasets/${encodeURIComponent(ref)}`;
}

function collectionPath(name: string): string {
  return `/v1/collections/${encodeURIComponent(name)}`;
}
