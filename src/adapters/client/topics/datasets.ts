import type { Readable } from "node:stream";
import type { Dataset, DatasetRow } from "../../../domain/data/datasets/dataset.ts";
import type { DeriveResult } from "../../../domain/data/datasets/derivation.ts";
import type { ExportFormat, FileOptions, HubImport } from "../../../domain/data/datasets/import-export.ts";
import type { DatasetPreview, DatasetReport } from "../../../domain/data/datasets/report.ts";
import type { Page } from "../../../domain/page.ts";
import type { Transport } from "../transport.ts";

export interface Upload extends FileOptions {
  readonly name: string;
  readonly content: string | Uint8Array | Readable;
  readonly signal?: AbortSignal;
}

export function datasetCalls(transport: Transport) {
  return {
    addDataset({ name, format, encoding, header, sheet, content, signal }: Upload): Promise<Dataset> {
      const headers = { "content-type": "application/octet-stream" };
      return transport.json("/v1/datasets", {
        method: "POST",
        query: { name, format, encoding, header: header?.toString(), sheet },
        headers,
        body: content,
        signal,
      });
    },

    importDataset(request: HubImport, signal?: AbortSignal): Promise<Dataset> {
      return transport.post("/v1/datasets/import", request, signal);
    },

    exportDataset(ref: string, format: ExportFormat, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`/v1/datasets/${encodeURIComponent(ref)}/export`, { query: { format }, signal });
    },

    dataset(ref: string): Promise<Dataset> {
      return transport.json(`/v1/datasets/${encodeURIComponent(ref)}`);
    },

    /** `name@version`, or a name that has one version. With `all`, every version of a name. */
    deleteDataset(ref: string, { all = false } = {}): Promise<void> {
      return transport.delete(`/v1/datasets/${encodeURIComponent(ref)}`, { all: String(all) });
    },

    datasets(): AsyncIterable<Dataset> {
      return transport.list("/v1/datasets");
    },

    async sampleDataset(ref: string, query: { count: number; seed: number }): Promise<readonly DatasetRow[]> {
      return (await transport.json<Page<DatasetRow>>(`/v1/datasets/${encodeURIComponent(ref)}/sample`, { query })).data;
    },

    deriveDataset(request: object, signal?: AbortSignal): Promise<DeriveResult> {
      return transport.post("/v1/datasets/derive", request, signal);
    },

    datasetReport(ref: string, request: object, signal?: AbortSignal): Promise<DatasetReport> {
      return transport.post(`/v1/datasets/${encodeURIComponent(ref)}/report`, request, signal);
    },

    previewDataset(ref: string, request: object): Promise<DatasetPreview> {
      return transport.post(`/v1/datasets/${encodeURIComponent(ref)}/preview`, request);
    },
  };
}
