import { inject, injectable } from "inversify";
import { TunesmithError } from "../../domain/errors.ts";
import { whenEventLoopIsFree } from "../../domain/event-loop.ts";
import type { LoadedChatFormat, ModelChatFormat } from "../../domain/models/model-format.ts";
import type { JsonSchema, JsonSchemaChecker, RunInPool } from "../../domain/offloading.ts";
import type { ProcessPool } from "../../ports/process-pool.ts";
import { TOKENS } from "../tokens.ts";
import { checkJson, compileSchema, readJson } from "./json-schema.ts";
import { type ChatFormatSource, pooledFunctionName } from "./pooled-functions.ts";

const COMPILE_MS = 10_000;
const RENDER_MS = 60_000;
/** Inputs of up to this many characters are rendered in this process, which takes tens of milliseconds at worst. */
const MAX_INLINE_SIZE = 32_000;
/** Each object counts as this many characters of input, because a chat of many short messages is slow to render too. */
const OBJECT_SIZE = 400;

/** Runs CPU-heavy work on user input in the process pool: regexes, JSON schemas, templates, maths and tokenizing. */
@injectable()
export class ProcessOffloader {
  constructor(@inject(TOKENS.processPool) private readonly pool: ProcessPool) {}

  readonly run: RunInPool = async (work, args, { timeoutMs, signal }) => {
    const name = pooledFunctionName(work);
    const group = JSON.stringify([name, args[0]]);
    const reply = await this.pool.run({ name, args, timeoutMs }, { group, signal });
    return reply?.result as ReturnType<typeof work> | undefined;
  };

  /** Rejects with `invalid_request` for a schema that cannot be used. */
  async checkSchema(schema: JsonSchema): Promise<void> {
    if (await this.run(compileSchema, [schema], { timeoutMs: COMPILE_MS })) return;
    throw new TunesmithError("invalid_request", "The JSON schema takes too long to compile. Make it smaller.");
  }

  readonly checkJson: JsonSchemaChecker = async (schema, text, signal) => {
    if (Object.keys(schema).length === 0) return readJson(text);
    const checked = await this.run(checkJson, [schema, text], { timeoutMs: COMPILE_MS, signal });
    if (checked) return checked;
    throw new TunesmithError(
      "invalid_data",
      "Checking the JSON against the schema took too long. Look in its patterns for nested repeats, as in (a+)+.",
    );
  };

  /** Adds the `run` method to a chat format. A pool process loads its own copy of the format from `address`. */
  withRun(format: ModelChatFormat, address: ChatFormatSource): LoadedChatFormat {
    const run: LoadedChatFormat["run"] = async (work, ...args) => {
      const name = pooledFunctionName(work);
      if (remainingSize(args, MAX_INLINE_SIZE) >= 0) return whenEventLoopIsFree(() => work(format, ...args));
      const call = { name, args: [address, ...args], timeoutMs: RENDER_MS };
      const reply = await this.pool.run(call, { group: address.folder });
      if (reply) return reply.result as ReturnType<typeof work>;
      throw new TunesmithError("invalid_data", `Tokenizing the chat took over ${RENDER_MS / 1000} s. Shorten it.`);
    };
    return { ...format, run };
  }
}

/** Subtracts the value's size from `room`. Counting stops below zero, so measuring a huge value is cheap. */
function remainingSize(value: unknown, room: number): number {
  if (typeof value === "string") return room - value.length;
  if (typeof value !== "object" || value === null) return room - 1;
  let left = Array.isArray(value) ? room : room - OBJECT_SIZE;
  for (const item of Array.isArray(value) ? value : Object.values(value)) {
    if (left < 0) break;
    left = remainingSize(item, left);
  }
  return left;
}
