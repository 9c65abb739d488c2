import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { FileReadOptions } from "../../../../domain/data/datasets/import-export.ts";
import { client, isUnreachable } from "../../api.ts";
import { useFormAction } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { Field, SelectField } from "../../ui/forms.tsx";
import { ErrorNotice } from "../../ui/notices.tsx";
import { datasetPath, guessName, refOf } from "./dataset-names.ts";

export function UploadForm(): VNode {
  const [chosen, setChosen] = useState<{ file: File; at: number }>();
  const [dragging, setDragging] = useState(false);

  // An invisible file input covers the drop zone, so the browser itself handles drops, clicks and keys.
  const choose = (input: HTMLInputElement): void => {
    const file = input.files?.[0];
    if (file) setChosen({ file, at: Date.now() });
    // Without this reset, choosing the same file again after fixing it would not fire a change event.
    input.value = "";
  };

  return (
    <section aria-label="Add a dataset">
      <label class={dragging ? "drop-zone dragging" : "drop-zone"}>
        <input
          type="file"
          class="covers-label"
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
      {chosen && <FileUpload key={chosen.at} file={chosen.file} />}
    </section>
  );
}

function FileUpload({ file }: { file: File }): VNode {
  const [name, setName] = useState(guessName(file.name));
  const [options, setOptions] = useState<FileReadOptions>({});
  const [sent, setSent] = useState(0);
  const sending = useRef<AbortController>(null);
  const cancel = (): void => sending.current?.abort();
  useEffect(() => cancel, []);

  const { submit, busy, error } = useFormAction(async () => {
    sending.current = new AbortController();
    setSent(0);
    const { signal } = sending.current;
    try {
      const upload = { ...options, name: name.trim(), content: file, signal };
      navigate(datasetPath(refOf(await client({ onUploadProgress: setSent }).addDataset(upload))));
    } catch (error) {
      if (signal.aborted) return;
      if (!isUnreachable(error)) throw error;
      // A browser also reports a network error for a folder, or for a file that has changed since it was chosen.
      throw new Error(`Could not send ${file.name}. Check that the service is running, and choose the file again.`);
    }
  });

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

const ENCODINGS = {
  "windows-1252": "Western Europe, Americas",
  "windows-1250": "Central Europe",
  "windows-1251": "Cyrillic",
  "windows-1253": "Greek",
  "windows-1254": "Turkish",
  "windows-1255": "Hebrew",
  "windows-1256": "Arabic",
  "windows-1257": "Baltic",
  "windows-1258": "Vietnamese",
  "windows-874": "Thai",
  shift_jis: "Japanese",
  gbk: "Simplified Chinese",
  big5: "Traditional Chinese",
  "euc-kr": "Korean",
  macintosh: "Older Excel for Mac",
  "utf-16le": "UTF-16",
};

interface FileOptionFieldsProps {
  readonly fileName: string;
  readonly options: FileReadOptions;
  readonly onChange: (options: FileReadOptions) => void;
}

/** Shows the upload options that apply to the file's type, going by its extension. */
function FileOptionFields({ fileName, options, onChange }: FileOptionFieldsProps): VNode {
  const isWorkbook = /\.xls[xm]$/i.test(fileName);
  const canHaveHeader = !/\.(jsonl?|parquet)$/i.test(fileName);
  return (
    <>
      {isWorkbook ? (
        <Field label="Sheet">
          <input
            placeholder="The first"
            value={options.sheet ?? ""}
            onInput={({ currentTarget: { value } }) => onChange({ ...options, sheet: value })}
          />
        </Field>
      ) : (
        <SelectField
          label="Encoding"
          value={options.encoding}
          options={Object.entries(ENCODINGS).map(([name, use]) => [name, `${use} (${name})`])}
          unset="UTF-8"
          onChange={(encoding) => onChange({ ...options, encoding })}
        />
      )}
      {canHaveHeader && (
        <SelectField
          label="Header"
          value={options.header?.toString()}
          options={Object.entries({ true: "The first row is a header (true)", false: "There is no header (false)" })}
          unset="Check the first row"
          onChange={(value) => onChange({ ...options, header: value === "" ? undefined : value === "true" })}
        />
      )}
    </>
  );
}
