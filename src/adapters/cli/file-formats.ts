import { extname } from "node:path";
import { Option } from "commander";
import { TunesmithError } from "../../domain/errors.ts";

/** The formats that a command can write, told apart by a file's extension. */
export class FileFormats<Format extends string> {
  constructor(
    private readonly formats: readonly Format[],
    private readonly extensionOf: (format: Format) => string = (format) => format,
  ) {}

  get endings(): string {
    return this.formats.map((format) => `.${this.extensionOf(format)}`).join(", ");
  }

  formatOption(): Option {
    return new Option("--format <format>", "(default: by the file's extension)").choices(this.formats);
  }

  of(file: string, advice = "Rename it, or give --format."): Format {
    const extension = extname(file).slice(1).toLowerCase();
    const format = this.formats.find((each) => this.extensionOf(each) === extension);
    if (format) return format;
    throw new TunesmithError("invalid_request", `${file} ends in none of ${this.endings}. ${advice}`);
  }
}
