import { createInterface } from "node:readline";
import { text as readAll } from "node:stream/consumers";
import { type Command, InvalidArgumentError } from "commander";
import type { Message } from "../../../domain/chat/message.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { MODEL_ARGUMENT, wholeNumber } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";

interface ChatCommandOptions {
  readonly system?: string;
  readonly temperature?: number;
  readonly maxTokens?: number;
  readonly seed?: number;
}

type SendMessages = (messages: readonly Message[]) => Promise<string>;

export function addChatCommand(program: Command, context: CliContext): void {
  program
    .command("chat")
    .description("talk to a model; with a message, or one piped in, print its reply and stop")
    .argument("<model>", MODEL_ARGUMENT)
    .argument("[message...]")
    .option("--system <text>", `the system prompt, in place of the model's own; "" for none`)
    .option("--temperature <t>", "0 is greedy", parseTemperature)
    .option("--max-tokens <n>", "the longest reply", wholeNumber)
    .option("--seed <n>", "makes sampling repeatable", wholeNumber)
    .action((model: string, words: string[], flags: ChatCommandOptions) =>
      context.connect(async (connection) => {
        const { client, terminal } = connection;
        const send = messageSender(connection, model, flags);
        // Looks the model up first, so that a wrong name is reported before the user types anything.
        await client.model(model);
        if (words.length === 0 && terminal.stdin.isTTY) return chatInteractively(connection, send);
        const content = words.join(" ") || (await readAll(terminal.stdin)).trim();
        if (!content) throw new TunesmithError("invalid_request", "Give a message, as an argument or through a pipe.");
        await send([{ role: "user", content }]);
      }),
    );
}

function messageSender(
  { client, output, terminal }: ServerConnection,
  model: string,
  flags: ChatCommandOptions,
): SendMessages {
  const { system, maxTokens: max_tokens, ...sampling } = flags;
  const opening = system === undefined ? [] : [{ role: "system", content: system }];
  return async (messages) => {
    let thinking = false;
    const request = { model, messages: [...opening, ...messages], max_tokens, ...sampling };
    const answer = await client.chat(request, terminal.interrupted, (text, type) => {
      if (thinking && type === "text") output.note("\n");
      thinking = type === "reasoning";
      if (thinking) output.aside(text);
      else output.partial(text);
    });
    output.partial("\n");
    output.result(answer, "");
    if (answer.finish_reason === "length") output.warn("The reply was cut off. Raise --max-tokens.");
    return answer.text;
  };
}

async function chatInteractively({ output, terminal }: ServerConnection, send: SendMessages): Promise<void> {
  output.note("Type a message. /clear starts again, and Ctrl-D leaves.");
  // The terminal's own line editing is kept, so that Ctrl-C stays a signal and stops a reply.
  const lines = createInterface({ input: terminal.stdin, terminal: false, signal: terminal.interrupted });
  let history: Message[] = [];
  output.aside("> ");
  for await (const line of lines) {
    const content = line.trim();
    if (content === "/clear") history = [];
    else if (content) {
      const asked: Message[] = [...history, { role: "user", content }];
      try {
        history = [...asked, { role: "assistant", content: await send(asked) }];
      } catch (error) {
        // A failed reply is reported, and the conversation so far is kept.
        if (!(error instanceof TunesmithError)) throw error;
        output.note(`Error: ${error.message}`);
      }
    }
    output.aside("> ");
  }
  output.note("");
}

function parseTemperature(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError(`"${text}" is not a number from 0 up.`);
}
