import { type Message, type Tool, textOf } from "../../chat/message.ts";
import { sharedPrefixLength, type Tokenizer, type Tokens } from "../../chat/tokens.ts";
import { TunesmithError } from "../../errors.ts";
import type { ChatFormat, PreambleTurn, RenderedTurn } from "./chat-format.ts";
import type { ParsedReply, Renderer, ThinkTags, TokenizedExample } from "./renderer.ts";
import { checkRoles, UnsupportedChatError } from "./renderer.ts";
import { type ReadSampledText, sampledTextReader } from "./sampled-text.ts";
import { afterLastAnswer } from "./tool-calls.ts";
import { afterLastUser, type TrainOn, trainedMessages } from "./train-on.ts";

type EncodedTurn = readonly [header: Tokens, body: Tokens];

interface TurnEncodingOptions {
  readonly opening: readonly RenderedTurn[];
  readonly tools: readonly Tool[];
  /** Whether the last message ends a training example, and so is not part of the prompt. */
  readonly isExample: boolean;
}

/** Renders chats in a `ChatFormat`. The loss mask comes from the turns' boundaries, never from searching the tokens. */
export class FormatRenderer implements Renderer {
  readonly stop: Tokens;
  readonly thinkTags: ThinkTags | undefined;
  readonly markers: readonly string[] | undefined;
  private readonly readSampled: ReadSampledText;

  constructor(
    private readonly format: ChatFormat,
    private readonly tokenizer: Tokenizer,
  ) {
    const missing = [...format.markers, ...format.stop].find((marker) => !tokenizer.controlTokens.has(marker));
    if (missing) {
      throw new TunesmithError(
        "unsupported_model",
        `The renderer needs the token ${missing}, which this model lacks. Leave renderer out to have one chosen.`,
      );
    }
    this.stop = format.stop.flatMap((marker) => tokenizer.controlTokens.get(marker) ?? []);
    this.thinkTags = format.thinkTags;
    this.markers = format.thinkTags && [format.thinkTags.close];
    this.readSampled = sampledTextReader(tokenizer);
  }

  generationPrompt(messages: readonly Message[], tools: readonly Tool[] = []): Tokens {
    const tokens: number[] = [];
    const append = (piece: Tokens): void => {
      for (const token of piece) tokens.push(token);
    };
    append(this.tokenizer.encode(this.format.bos ?? ""));
    const opening = this.opening(messages, tools);
    const turns = this.turns(messages, { opening, tools, isExample: false });
    for (const turn of opening) this.encode(turn).forEach(append);
    for (const [i, turn] of turns.entries()) if (turn) this.encode(turn, messages[i]).forEach(append);
    const prefix = this.format.generationPrefix(messages, opening.length + turns.length === 0);
    for (const piece of prefix) append(this.tokenizer.encode(piece));
    return tokens;
  }

  supervisedExample(messages: readonly Message[], trainOn: TrainOn, tools: readonly Tool[] = []): TokenizedExample {
    const turnStart = (this.format.turnStart ?? afterLastUser)(messages.slice(0, -1));
    const trained = trainedMessages(messages, trainOn, turnStart);
    const tokens: number[] = [];
    const weights: number[] = [];
    const append = (piece: Tokens, isTrained: boolean): void => {
      for (const token of piece) {
        tokens.push(token);
        weights.push(isTrained ? 1 : 0);
      }
    };
    const appendTurn = ([header, body]: EncodedTurn, isTrained = false): void => {
      append(header, trainOn === "all_tokens");
      append(body, isTrained);
    };

    append(this.tokenizer.encode(this.format.bos ?? ""), false);
    const opening = this.opening(messages, tools);
    for (const turn of opening) {
      const holdsSystemMessage = turn === opening.at(-1) && messages[0]?.role === "system" && turn.isSystem;
      appendTurn(this.encode(turn), holdsSystemMessage ? trained[0] : trainsOpening(trainOn, turn));
    }
    const turns = this.turns(messages, { opening, tools, isExample: true });
    const sampled = firstSampled(messages, trainOn);
    let sampledAt = 0;
    for (const [i, turn] of turns.entries()) {
      if (i === sampled) sampledAt = tokens.length;
      if (turn) appendTurn(this.encode(turn, messages[i]), trained[i]);
    }
    if (messages[sampled]?.role === "assistant") {
      weights.fill(0, sampledAt, this.promptLength(messages, sampled, tools, tokens));
    }
    return { tokens, weights };
  }

  parseReply(tokens: Tokens): ParsedReply {
    const continuation = this.tokenizer.controlTokens.get(this.format.continuation ?? "") ?? -1;
    const end = tokens.findIndex((token, i) => this.stop.includes(token) && tokens[i + 1] !== continuation);
    const body = end < 0 ? tokens : tokens.slice(0, end);
    const parsed = this.readSampled(body, (text) => this.format.parseReply(text, end >= 0));
    return { ...parsed, ending: end < 0 ? "malformed" : "stop_sequence" };
  }

  /**
   * Tokenizes a turn. Except in replies, header and body are tokenized together, as a Jinja template's text would be,
   * so a newline that ends the header can merge with one that starts the body.
   */
  private encode({ header, body }: RenderedTurn, message?: Message): EncodedTurn {
    const alone = this.tokenizer.encode(header);
    if (message?.role === "assistant") return [alone, this.tokenizer.encode(body)];
    const joined = this.tokenizer.encode(header + body);
    const bodyStart = sharedPrefixLength(alone, joined);
    return [joined.slice(0, bodyStart), joined.slice(bodyStart)];
  }

  private opening(messages: readonly Message[], tools: readonly Tool[]): PreambleTurn[] {
    const [first] = messages;
    const system = first?.role === "system" ? this.tokenizer.quote(textOf(first)) : undefined;
    return this.format.opening(system, tools, messages);
  }

  /** Renders one turn for each message. A leading system message gives undefined, because `opening` renders it. */
  private turns(
    messages: readonly Message[],
    { opening, tools, isExample }: TurnEncodingOptions,
  ): (RenderedTurn | undefined)[] {
    checkRoles(messages);
    const answered = afterLastAnswer(isExample ? messages.slice(0, -1) : messages);
    return messages.map((message, index) => {
      if (index === 0 && message.role === "system") return undefined;
      return this.format.turn(message, {
        messages,
        tools,
        index,
        isFirst: index === 0 && opening.length === 0,
        isLast: isExample && index === messages.length - 1,
        followsLastAnswer: index >= answered,
      });
    });
  }

  /** The token count of the generation prompt for reply `sampled`, or 0 if the example does not start with it. */
  private promptLength(messages: readonly Message[], sampled: number, tools: readonly Tool[], tokens: Tokens): number {
    const last = messages.length - 1;
    const lengthBefore = (index: number): number => {
      const prompt = this.generationPrompt(messages.slice(0, index), tools);
      return sharedPrefixLength(prompt, tokens) === prompt.length ? prompt.length : 0;
    };
    if (this.format.forbidsThinking && messages[last]?.role === "assistant" && lengthBefore(last) === 0) {
      throw new UnsupportedChatError(`messages[${last}] has reasoning, but this renderer turns thinking off.`);
    }
    return lengthBefore(sampled);
  }
}

/**
 * The index of the first trained reply under the two `last_` modes, or -1. Any start of that reply that the generation
 * prompt supplies, such as `<think>`, is not trained on.
 */
function firstSampled(messages: readonly Message[], trainOn: TrainOn): number {
  if (trainOn === "last_assistant_turn") return afterLastUser(messages);
  return trainOn === "last_assistant_message" ? messages.length - 1 : -1;
}

function trainsOpening(trainOn: TrainOn, { isSystem }: PreambleTurn): boolean {
  return (
    trainOn === "all_messages" || trainOn === "all_tokens" || (isSystem && trainOn === "all_user_and_system_messages")
  );
}
