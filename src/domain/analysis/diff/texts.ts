import type { Message } from "../../chat/message.ts";
import type { Tokenizer } from "../../chat/tokens.ts";
import type { Renderer, TokenizedExample } from "../../models/renderers/renderer.ts";
import type { DiffText } from "./measure.ts";

// Model-written for this project, on subjects that few fine-tunes are about.

const CHATS: Readonly<Record<string, readonly [question: string, reply: string]>> = {
  geography: ["Which river flows through Cairo?", "The Nile flows through Cairo."],
  cooking: ["How long should I boil an egg?", "About six minutes for a soft yolk, or ten for a firm one."],
  greeting: ["Good morning! How are you?", "Good morning! I am well, thank you for asking."],
};

const PASSAGES: Readonly<Record<string, string>> = {
  story: "The old ferry left the harbour at dawn, and the gulls followed it out to sea.",
  science: "Leaves look green because chlorophyll absorbs red and blue light.",
  history: "Before the printing press, every book had to be copied by hand.",
};

/** Chats and plain prose, as a habit learned in chats often shows in chats alone. */
export function unrelatedTexts(renderer: Renderer, tokenizer: Tokenizer): DiffText[] {
  const chats = Object.entries(CHATS).map(([label, [question, reply]]) => {
    const messages: Message[] = [
      { role: "user", content: question },
      { role: "assistant", content: reply },
    ];
    return chatText(`${label} chat`, renderer.supervisedExample(messages, "last_assistant_message"));
  });
  const passages = Object.entries(PASSAGES).map(([label, passage]) =>
    plainText(`${label} prose`, tokenizer.encodePlain(passage)),
  );
  return [...chats, ...passages];
}

/** Counts the tokens that training would, or all of them in a chat without a reply. */
export function chatText(label: string, { tokens, weights }: TokenizedExample, maxLength?: number): DiffText {
  const kept = tokens.slice(0, maxLength);
  if (!weights.includes(1)) return plainText(label, kept);
  return { label, tokens: kept, counted: [...kept.keys()].filter((index) => index > 0 && weights[index] === 1) };
}

/** The first position is left out: most models park a huge vector there, which would swamp a mean. */
export function plainText(label: string, tokens: readonly number[]): DiffText {
  return { label, tokens, counted: [...tokens.keys()].slice(tokens.length > 2 ? 2 : 1) };
}
