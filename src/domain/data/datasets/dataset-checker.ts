import { type Message, textOf, thinkingOf } from "../../chat/message.ts";
import { applyThinkPolicy, extractThinking } from "../../chat/think-tags.ts";
import { catchTooLong, spellingPattern, TextTooLongError } from "../../chat/tokens.ts";
import { hasCode } from "../../errors.ts";
import type { LoadedChatFormat, ModelChatFormat } from "../../models/model-format.ts";
import { trainedMessages } from "../../models/renderers/train-on.ts";
import { formatWarnings } from "../../models/renderers/warnings.ts";
import { sum } from "../../statistics/moments.ts";
import { losesTrainedTokens } from "../../training/datum.ts";
import { chatsOfRow, type ExampleSettings, examplesOf } from "./examples.ts";
import { type FindingCode, FindingCollector, faultsOfRow } from "./findings.ts";
import type { TokenCounts } from "./report.ts";
import { roleFaults } from "./role-order.ts";
import type { SourceRow } from "./row.ts";
import { type Chat, toTrainingChat } from "./row-chats.ts";
import { unusedColumns } from "./special-columns.ts";

type RowWithId = SourceRow & { readonly id: number };

const SAMPLE_CHATS_PER_FEATURE = 50;

/** Reply features that the renderer warns about. Each has its own sample, as it may first appear late in a file. */
const REPLY_FEATURES: readonly ((replies: readonly Message[]) => boolean)[] = [
  (replies) => replies.length > 1,
  (replies) => replies.some((reply) => thinkingOf(reply)),
  (replies) => replies.some((reply) => extractThinking(textOf(reply)).thinking),
];

interface RowTokenCounts {
  /** The length of each example, in tokens. */
  readonly lengths: readonly number[];
  /** The number of trained tokens within the maximum length. */
  readonly trained: number;
  /** A message for each example that loses trained tokens to the maximum length. */
  readonly tooLong: readonly string[];
}

export function measureChats(
  { renderer }: ModelChatFormat,
  chats: readonly Chat[],
  settings: ExampleSettings,
  maxLength: number,
): RowTokenCounts {
  const examples = catchTooLong(() => chats.flatMap((chat) => examplesOf(chat, settings, renderer)));
  if (examples instanceof TextTooLongError) {
    return {
      lengths: [],
      trained: 0,
      tooLong: [`it has at least ${examples.fewestTokens} tokens, more than the model's context.`],
    };
  }
  return {
    lengths: examples.map(({ tokens }) => tokens.length),
    // The first token is skipped, because no earlier token predicts it.
    trained: sum(examples.map(({ weights }) => weights.slice(1, maxLength).filter((weight) => weight > 0).length)),
    tooLong: examples
      .filter((example) => losesTrainedTokens(example, maxLength))
      .map(({ tokens }) => `it has ${tokens.length} tokens, and max_length is ${maxLength}.`),
  };
}

export function tokenCountsOf(lengths: readonly number[], trained: number): TokenCounts | null {
  if (lengths.length === 0) return null;
  const sorted = Uint32Array.from(lengths).sort();
  const quantile = (share: number): number => sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)] ?? 0;
  return {
    examples: sorted.length,
    total: sorted.reduce((total, length) => total + length, 0),
    trained,
    min: quantile(0),
    median: quantile(0.5),
    p95: quantile(0.95),
    max: quantile(1),
  };
}

/** Processes rows one at a time exactly as training would, and records the problems. It keeps no tokens in memory. */
export class DatasetChecker {
  readonly findings = new FindingCollector();
  /** The ids of the rows that training would use. */
  readonly usable: number[] = [];
  private readonly lengths: number[] = [];
  private trainedTokens = 0;
  private readonly samples = REPLY_FEATURES.map((has) => ({ has, chats: [] as Chat[] }));
  private readonly controlToken: RegExp;

  /** Without a model format, only the checks that apply to every model are made. */
  constructor(
    private readonly settings: ExampleSettings,
    private readonly format?: LoadedChatFormat,
    private readonly maxLength = Number.POSITIVE_INFINITY,
  ) {
    this.controlToken = spellingPattern(format?.profile.tokenizer.controlTokens.keys() ?? []);
  }

  /** Checks a row and returns its chats, or undefined if the row cannot be read. */
  async add(row: RowWithId): Promise<Chat[] | undefined> {
    const chats = await this.recordingFailure("malformed_row", row, () => chatsOfRow(row, this.settings));
    if (chats) await this.inspect(row, chats);
    return chats;
  }

  /** Warnings about the settings as a whole, rather than about any one row. */
  async warnings(): Promise<string[]> {
    if (!this.format) return [];
    const { train_on: trainOn, per_reply: perReply } = this.settings;
    const chats = this.samples.flatMap(({ chats }) => chats);
    return this.format.run(formatWarnings, { trainOn, perReply }, chats);
  }

  tokenCounts(): TokenCounts | null {
    return tokenCountsOf(this.lengths, this.trainedTokens);
  }

  private async inspect(row: RowWithId, written: readonly Chat[]): Promise<void> {
    const { settings, format, findings } = this;
    const unusual = written.flatMap(({ messages }) => roleFaults(messages)).filter(({ fatal }) => !fatal);
    const reasons = unusual.map(({ index, reason }) => `messages[${index}]: ${reason}`);
    findings.add("unusual_roles", row, [...new Set(reasons)]);
    const typed = written.flatMap(({ messages }) => this.typedControlTokens(messages));
    findings.add("control_tokens", row, [...new Set(typed)]);
    const unused = settings.columns ? [] : unusedColumns(row, written[0]?.messages ?? []);
    findings.add(
      "unused_column",
      row,
      unused.map((column) => `"${column}" is not trained. Put its text in the chat, or drop the column.`),
    );
    // This comes before the other checks, because a reply that is marked as bad may well be empty or malformed.
    if (written.every((chat) => this.isMarkedUntrained(chat))) {
      findings.add("marked_untrained", row, ["its label or its messages' marks leave nothing to learn."]);
      return;
    }

    const ordered = await this.recordingFailure("role_fault", row, () =>
      written.map((chat) => toTrainingChat(row, chat, settings)),
    );
    const underPolicy = ({ messages, tools }: Chat): Chat => ({
      messages: [...applyThinkPolicy(messages, settings.think)],
      tools,
    });
    // Checked on the messages as written, without an added system prompt, so that a fault's index matches the file.
    const reasoned = await this.recordingFailure("think_tags", row, () => written.map(underPolicy));
    if (!ordered || !reasoned) return;
    const chats = ordered.map(underPolicy);
    if (format) {
      const sizes = await this.recordingFailure("cannot_render", row, () =>
        format.run(measureChats, chats, settings, this.maxLength),
      );
      if (!sizes || !this.addTokenCounts(row, sizes)) return;
    }
    this.usable.push(row.id);
    for (const chat of chats) {
      const replies = chat.messages.filter(({ role }) => role === "assistant");
      for (const { has, chats } of this.samples)
        if (chats.length < SAMPLE_CHATS_PER_FEATURE && has(replies)) chats.push(chat);
    }
  }

  /** Whether the file itself says not to train any of the replies that `train_on` would select. */
  private isMarkedUntrained({ messages }: Chat): boolean {
    if (!messages.some(({ role, trainable }) => role === "assistant" && trainable === false)) return false;
    const { train_on } = this.settings;
    return !trainedMessages(messages, train_on === "customized" ? "all_messages" : train_on).includes(true);
  }

  /** Adds a row's tokens to the totals, and returns whether any of them is trained. */
  private addTokenCounts(row: RowWithId, { lengths, trained, tooLong }: RowTokenCounts): boolean {
    for (const length of lengths) this.lengths.push(length);
    this.trainedTokens += trained;
    const untrained = [`train_on: ${this.settings.train_on} selects none of its messages.`];
    if (trained > 0) this.findings.add("cut", row, tooLong);
    else this.findings.add("nothing_to_learn", row, tooLong.length > 0 ? tooLong : untrained);
    return trained > 0;
  }

  private typedControlTokens(messages: readonly Message[]): string[] {
    return messages.flatMap((message, index) => {
      const calls = message.tool_calls?.map((call) => call.function.arguments) ?? [];
      const typed = new Set([thinkingOf(message), textOf(message), ...calls].join("\n").match(this.controlToken));
      if (message.role === "assistant") for (const tag of ["<think>", "</think>"]) typed.delete(tag);
      return typed.size === 0 ? [] : [`messages[${index}] has ${[...typed].join(" and ")}.`];
    });
  }

  private async recordingFailure<T>(
    code: FindingCode,
    row: RowWithId,
    work: () => T | Promise<T>,
  ): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, "invalid_data")) throw error;
      this.findings.add(code, row, faultsOfRow(error, row));
      return undefined;
    }
  }
}
