import type { VNode } from "preact";
import type { FileOptions } from "../../../../domain/data/datasets/import-export.ts";
import { Field } from "../../ui/field.tsx";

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

interface Props {
  readonly fileName: string;
  readonly options: FileOptions;
  readonly onChange: (options: FileOptions) => void;
}

/** Only the fields that can apply to a file of this name. */
export function FileOptionFields({ fileName, options, onChange }: Props): VNode {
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
        <Field label="Encoding">
          <select onChange={({ currentTarget: { value } }) => onChange({ ...options, encoding: value })}>
            <option value="">UTF-8</option>
            {Object.entries(ENCODINGS).map(([name, use]) => (
              <option key={name} value={name}>
                {use} ({name})
              </option>
            ))}
          </select>
        </Field>
      )}
      {canHaveHeader && (
        <Field label="Header">
          <select
            onChange={({ currentTarget: { value } }) =>
              onChange({ ...options, header: value === "" ? undefined : value === "true" })
            }
          >
            <option value="">Check the first row</option>
            <option value="true">The first row is a header (true)</option>
            <option value="false">There is no header (false)</option>
          </select>
        </Field>
      )}
    </>
  );
}
