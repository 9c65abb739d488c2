import { posix } from "node:path";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ReadLimits } from "../../../ports/dataset-reader.ts";
import type { OfficeArchive, XmlElement } from "./archive.ts";
import { builtInFormat, DAYS_FROM_1900_TO_1904, runText, unescaped } from "./cell-text.ts";

/** The approximate bytes of memory that each byte of a workbook's XML takes once it has been read. */
const MEMORY_PER_BYTE = 4;

export interface Sheet {
  readonly name: string;
  readonly part: string;
  readonly hidden: boolean;
}

/** The list of sheets in an .xlsx file, and the strings, formats and settings that they share. */
export interface Workbook {
  /** The sheets in the order of their tabs, without those that hold only a chart. */
  readonly sheets: readonly Sheet[];
  readonly strings: readonly string[];
  /** The number format of each style. */
  readonly formats: readonly (string | undefined)[];
  /** The day from which the workbook counts dates, in days after the start of 1900. */
  readonly epoch: number;
  /** Whether the program that wrote the file left its formulas for a spreadsheet program to calculate. */
  readonly uncalculated: boolean;
}

interface PartRelationship {
  readonly type: string;
  readonly part: string;
}

export async function readWorkbook(archive: OfficeArchive, { maxFileBytes }: ReadLimits): Promise<Workbook> {
  let memory = 0;
  async function* elementsOf(part: string | undefined): AsyncGenerator<XmlElement> {
    if (part === undefined) return;
    memory += (archive.sizeOf(part) ?? 0) * MEMORY_PER_BYTE;
    if (memory > maxFileBytes) {
      const message = `The workbook's text would take more memory than limits.upload_bytes (${maxFileBytes}).`;
      throw new TunesmithError("too_large", `${message} Save the sheet as "CSV UTF-8", or raise that.`);
    }
    for await (const batch of archive.elements(part)) yield* batch;
  }

  async function relationshipsOf(owner: string): Promise<Map<string, PartRelationship>> {
    const { dir, base } = posix.parse(owner);
    const list = posix.join(dir, "_rels", `${base}.rels`);
    const found = new Map<string, PartRelationship>();
    if (archive.sizeOf(list) === undefined) return found;
    for await (const { attributes } of elementsOf(list)) {
      const { Id = "", Type = "", Target = "" } = attributes;
      found.set(Id, { type: posix.basename(Type), part: posix.resolve("/", dir, Target).slice(1) });
    }
    return found;
  }

  const main = partOf(await relationshipsOf(""), "officeDocument");
  const related = main === undefined || archive.sizeOf(main) === undefined ? undefined : await relationshipsOf(main);
  if (related === undefined || partOf(related, "worksheet") === undefined) {
    const advice = 'Unpack it, or save it as .xlsx, "CSV UTF-8" or plain text.';
    throw new TunesmithError(
      "invalid_data",
      `The file is a zip archive or a document, but no .xlsx workbook. ${advice}`,
    );
  }
  return {
    ...(await readSettings(elementsOf(main), related)),
    strings: await readStrings(elementsOf(partOf(related, "sharedStrings"))),
    formats: await readFormats(elementsOf(partOf(related, "styles"))),
  };
}

function partOf(relationships: ReadonlyMap<string, PartRelationship>, wanted: string): string | undefined {
  return [...relationships.values()].find(({ type }) => type === wanted)?.part;
}

export function isSet(flag: string | undefined): boolean {
  return flag === "1" || flag === "true";
}

async function readSettings(
  elements: AsyncIterable<XmlElement>,
  related: ReadonlyMap<string, PartRelationship>,
): Promise<Omit<Workbook, "strings" | "formats">> {
  const settings = { sheets: [] as Sheet[], epoch: 0, uncalculated: false };
  for await (const { name, attributes } of elements) {
    if (name === "workbookPr" && isSet(attributes.date1904)) settings.epoch = DAYS_FROM_1900_TO_1904;
    if (name === "calcPr") settings.uncalculated = isSet(attributes.fullCalcOnLoad);
    if (name !== "sheet") continue;
    const [, id = ""] = Object.entries(attributes).find(([key]) => key.endsWith(":id")) ?? [];
    const { type, part = "" } = related.get(id) ?? {};
    const hidden = (attributes.state ?? "visible") !== "visible";
    if (type === "worksheet") settings.sheets.push({ name: unescaped(attributes.name ?? ""), part, hidden });
  }
  return settings;
}

async function readStrings(elements: AsyncIterable<XmlElement>): Promise<string[]> {
  const strings: string[] = [];
  let text = "";
  for await (const element of elements) {
    text += runText(element);
    if (element.name !== "si") continue;
    strings.push(unescaped(text));
    text = "";
  }
  return strings;
}

async function readFormats(elements: AsyncIterable<XmlElement>): Promise<Workbook["formats"]> {
  const codes = new Map<number, string | undefined>();
  const ids: number[] = [];
  for await (const { name, parent, attributes } of elements) {
    if (name === "numFmt" && parent?.name === "numFmts") codes.set(Number(attributes.numFmtId), attributes.formatCode);
    if (name === "xf" && parent?.name === "cellXfs") ids.push(Number(attributes.numFmtId));
  }
  return ids.map((id) => codes.get(id) ?? builtInFormat(id));
}
