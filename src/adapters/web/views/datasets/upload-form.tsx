import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { FileOptions } from "../../../../domain/data/datasets/import-export.ts";
import { client, isUnreachable } from "../../api.ts";
import { useAction } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { Field } from "../../ui/field.tsx";
import { ErrorNotice } from "../../ui/loaded.tsx";
import { FileOptionFields } from "./file-option-fields.tsx";
import { guessName } from "./guess.ts";
import { datasetPath, refOf } from "./paths.ts";

export function UploadForm(): VNode {
  const [chosen, setChosen] = useState<{ file: File; at: number }>();
  const [dragging, setDragging] = useState(false);

  // The input lies unseen over the whole area, so the browser itself handles drops, clicks and keys.
  const choose = (input: HTMLInputElement): void => {
    const file = input.files?.[0];
    if (file) setChosen({ file, at: Date.now() });
    // Or else choosing the same file again, once it is mended, would not count as a change.
    input.value = "";
  };

  return (
    <section aria-label="Add a dataset">
      <label class={dragging ? "drop-zone dragging" : "drop-zone"}>
        <input
          type="file"
          onChange={(event) => choose(event.currentTarget)}
          onDragEnter={() => setDragging(true)}
          onDragLeave={() => setDragging(false)}
          onDrop={() => setDragging(false)}
        />
        <strong>{chosen?.file.name ?? "Drop a file here, or choose one"}</strong>
        <small>
          {chosen ? "Drop or choose another file to replace it" : "CSV, TSV, Excel, JSON, JSONL, Parquet or text"}
        </small>
      </label>
      {chosen && <Sender key={chosen.at} file={chosen.file} />}
    </section>
  );
}

function Sender({ file }: { file: File }): VNode {
  const [name, setName] = useState(guessName(file.name));
  const [options, setOptions] = useState<FileOptions>({});
  const [sent, setSent] = useState(0);
  const sending = useRef<AbortController>(null);
  const cancel = (): void => sending.current?.abort();
  useEffect(() => cancel, []);

  const { run, busy, error } = useAction(async () => {
    sending.current = new AbortController();
    setSent(0);
    const { signal } = sending.current;
    try {
      const upload = { ...options, name: name.trim(), content: file, signal };
      navigate(datasetPath(refOf(await client({ onUploadProgress: setSent }).addDataset(upload))));
    } catch (error) {
      if (signal.aborted) return;
      if (!isUnreachable(error)) throw error;
      // A browser also fails in this way for a folder, or for a file that has changed since it was chosen.
      throw new Error(`Could not send ${file.name}. Check that the service is running, and choose the file again.`);
    }
  });
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!busy) run();
  };

  return (
    <form onSubmit={submit}>
      <div class="toolbar">
        <Field label="Name">
          <input required value={name} onInput={(event) => setName(event.currentTarget.value)} />
        </Field>
        <FileOptionFields fileName={file.name} options={options} onChange={setOptions} />
        <button type="submit" class="primary" aria-disabled={busy}>
          Upload
        </button>
        {busy && (
          <div class="actions">
            <button type="button" onClick={cancel}>
              Cancel
            </button>
            <progress aria-label="Upload" value={sent} />
            <small>{sent < 1 ? `${Math.floor(100 * sent)}% sent` : "Reading the rows…"}</small>
          </div>
        )}
      </div>
      <small>A name that is in use gets a new version, and keeps its old ones.</small>
      <ErrorNotice error={error} />
    </form>
  );
}
