import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import type { FileOptions } from "../../../../domain/data/datasets/import-export.ts";
import { credentials, withQuery } from "../../api.ts";

/** With XMLHttpRequest, because `fetch` does not say how much it has sent. Resolves to nothing if aborted. */
export function upload(
  file: File,
  { name, encoding, header, sheet }: FileOptions & { name: string },
  onProgress: (share: number) => void,
  signal: AbortSignal,
): Promise<Dataset | undefined> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", withQuery("/v1/datasets", { name, encoding, header: header?.toString(), sheet }));
    request.responseType = "json";
    for (const [header, value] of Object.entries(credentials())) request.setRequestHeader(header, value);
    request.upload.onprogress = ({ loaded, total }) => onProgress(total > 0 ? loaded / total : 1);
    request.onload = () => {
      if (request.status === 201) resolve(request.response);
      else reject(new Error(request.response?.detail ?? `The service answered with HTTP ${request.status}.`));
    };
    // A browser also refuses to send a folder, or a file that has changed since it was chosen.
    request.onerror = () =>
      reject(new Error(`Could not send ${file.name}. Check that the service is running, and choose the file again.`));
    request.onabort = () => resolve(undefined);
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
