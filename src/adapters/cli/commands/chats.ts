import { type Command, InvalidArgumentError } from "commander";
import { type Message, textOf, thinkingOf } from "../../../domain/chat/message.ts";
import { pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { type ChatFilter, type ChatMetadata, promptOf, type StoredChat } from "../../../domain/serving/stored-chat.ts";
import { formatCount } from "../../../domain/text/quantities.ts";
import { wholeNumber } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { table } from "../table.ts";

const NO_CHATS = "No stored chat matches. A chat is kept only if its request has `store: true`.";

export function addStoredChatCommands(program: Command, context: CliContext): void {
  const chats = program.command("chats").description("read and delete stored chats, and make datasets of them");

  withFilterOptions(chats.command("list"))
    .description("list the newest chats that were served with `store: true`")
    .option("--limit <chats>", "how many to list", wholeNumber, 20)
    .action(({ limit, ...filter }: ChatFilter & { limit: number }) =>
      context.connect(async ({ client, output }) => {
        const found: StoredChat[] = [];
        for await (const chat of client.storedChats(filter)) {
          if (found.length === limit) {
            output.note(`These are the newest ${limit}. For more, raise --limit.`);
            break;
          }
          found.push(chat);
        }
        output.list(found, chatTable, NO_CHATS);
      }),
    );

  chats
    .command("show <id>")
    .description("print a stored chat")
    .action((id: string) =>
      context.connect(async ({ client, output }) => {
        const chat = await client.storedChat(id);
        output.result(chat, formatChat(chat));
      }),
    );

  withFilterOptions(chats.command("to-dataset <name>"))
    .description("make a dataset with a row for each complete reply")
    .action((name: string, filter: ChatFilter) =>
      context.connect(async ({ client, output, terminal }) => {
        const dataset = await client.datasetFromChats({ name, ...filter }, terminal.interrupted);
        for (const warning of dataset.warnings) output.warn(warning);
        output.result(
          dataset,
          `Added ${pinnedRef(dataset)}: ${formatCount(dataset.rows)} row${dataset.rows === 1 ? "" : "s"}`,
        );
        output.note(`To tune a model on it: ${terminal.command} tune ${name}`);
      }),
    );

  withFilterOptions(chats.command("delete [id]"))
    .description("delete one stored chat, or all that match, for good")
    .option("--all", "every stored chat")
    .action((id: string | undefined, request: ChatFilter & { all?: true }) =>
      context.connect(async ({ client, output }) => {
        if (id === undefined) {
          const { deleted } = await client.deleteStoredChats(request);
          return output.result({ deleted }, `Deleted ${formatCount(deleted)} stored chat${deleted === 1 ? "" : "s"}`);
        }
        if (Object.keys(request).length > 0) {
          throw new TunesmithError("invalid_request", "Give either a chat's id or options that select chats.");
        }
        await client.deleteStoredChat(id);
        output.result({ deleted: 1 }, `Deleted ${id}`);
      }),
    );
}

function withFilterOptions(command: Command): Command {
  return command
    .option("--model <name>", "only chats with this model, named as the client named it")
    .option("--metadata <key=value>", "only chats with this metadata; may be repeated", withPair)
    .option("--since <time>", "only chats from this date or time on, such as 2026-03-01 (in UTC)")
    .option("--before <time>", "only chats before this date or time");
}

function withPair(text: string, earlier: ChatMetadata = {}): ChatMetadata {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Write it as key=value.");
  const key = text.slice(0, at);
  if (Object.hasOwn(earlier, key)) throw new InvalidArgumentError(`A chat has only one value for "${key}".`);
  return { ...earlier, [key]: text.slice(at + 1) };
}

function chatTable(chats: readonly StoredChat[]): string {
  const rows = chats.map(({ id, created_at, model, messages, replies: [reply] }) => [
    id,
    created_at.slice(0, 16).replace("T", " "),
    model,
    reply?.finish_reason,
    ...[messages.at(-1), reply?.message].map((message) => message && textWithCalls(message)),
  ]);
  return table([["ID", "CREATED (UTC)", "MODEL", "FINISH", "LAST MESSAGE", "REPLY"], ...rows]);
}

function formatChat(chat: StoredChat): string {
  const section = (heading: string, message: Message): string =>
    [`--- ${heading}`, thinkingOf(message) && `(reasoning) ${thinkingOf(message)}`, textWithCalls(message)]
      .filter(Boolean)
      .join("\n");
  return [
    `${chat.id}, with ${chat.model} at ${chat.created_at}`,
    ...Object.entries(chat.metadata).map(([key, value]) => `${key}=${value}`),
    ...promptOf(chat).map((message) => section(message.role, message)),
    ...chat.replies.map(({ message, finish_reason }) => section(`reply (${finish_reason})`, message)),
  ].join("\n");
}

function textWithCalls(message: Message): string {
  const calls = (message.tool_calls ?? []).map(({ function: call }) => `${call.name}(${call.arguments})`);
  return [textOf(message), ...calls].filter(Boolean).join("\n");
}
