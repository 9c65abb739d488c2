import type { Message } from "../chat/message.ts";
import { getOrCreate } from "../collections.ts";
import { TunesmithError } from "../errors.ts";
import type { ModelChatFormat } from "../models/model-format.ts";
import { textEncoder } from "../models/renderers/jinja/text-encoder.ts";
import { formatCount } from "../text/quantities.ts";
import { specError } from "../validation.ts";
import type { AnalysisSpec } from "./analysis-spec.ts";
import type { AnalysisCase, AnswerToken, TokenizedText } from "./case.ts";
import type { RawPrompt } from "./prompt-rows.ts";

export type CaseSettings = Pick<
  AnalysisSpec,
  "model" | "chat" | "system_prompt" | "prepend_bos" | "answers" | "first_token"
> & {
  readonly contextLength: number | undefined;
};
type AnalysisCaseText = TokenizedText & Pick<AnalysisCase, "targetStart">;
type EncodedPrompt = Omit<AnalysisCaseText, "pieces">;

/** Tokenizes a prompt for one model. A bad prompt throws `invalid_data`, and the caller adds its location. */
export function tokenizeCase(
  model: ModelChatFormat,
  spec: CaseSettings,
  written: RawPrompt,
  where: string,
): AnalysisCase {
  const { profile, renderer } = model;
  const { contextLength = Number.POSITIVE_INFINITY } = spec;
  const { tokenizer, bosId } = profile;
  const systemPrompt = spec.system_prompt ?? model.systemPrompt;
  if (spec.prepend_bos && bosId === undefined) {
    throw specError("prepend_bos", `${spec.model} has no beginning-of-text token. Leave this key out.`);
  }
  const encode = textEncoder(tokenizer);
  const decoded = new Map<number, string>();

  function pieceOf(token: number): string {
    return getOrCreate(decoded, token, () => tokenizer.decode([token]));
  }

  function plain(text: string, target: string | undefined): EncodedPrompt {
    if (spec.system_prompt) throw specError("system_prompt", "this needs `chat: true`.");
    const prompt = tokenizer.quote(text);
    if (target === undefined) return { text, tokens: tokenizer.encode(prompt) };
    const { tokens } = encode(prompt, tokenizer.quote(target));
    return { text: text + target, tokens, targetStart: tokenizer.encode(prompt).length };
  }

  function rendered(text: RawPrompt["text"], target: string | undefined): EncodedPrompt {
    const chat: Message[] = typeof text === "string" ? [{ role: "user", content: text }] : [...text];
    if (systemPrompt && chat[0]?.role !== "system") chat.unshift({ role: "system", content: systemPrompt });
    if (target !== undefined) chat.push({ role: "assistant", content: target });
    const { tokens, weights } =
      chat.at(-1)?.role === "assistant"
        ? renderer.supervisedExample(chat, "last_assistant_message")
        : { tokens: renderer.generationPrompt(chat), weights: [] };
    // Drop the tokens that the chat template adds after the reply, since the model never writes them.
    const kept = weights.includes(1) ? tokens.slice(0, weights.lastIndexOf(1) + 1) : tokens;
    return {
      text: tokenizer.decode(kept),
      tokens: kept,
      targetStart: weights.includes(1) ? weights.indexOf(1) : undefined,
    };
  }

  function tokenize(source: RawPrompt["text"], target: string | undefined): AnalysisCaseText {
    const encoded = typeof source === "string" && !spec.chat ? plain(source, target) : rendered(source, target);
    const lead = spec.prepend_bos && bosId !== undefined && encoded.tokens[0] !== bosId ? [bosId] : [];
    const tokens = [...lead, ...encoded.tokens];
    if (encoded.tokens.length === 0) throw fault("the text has no tokens. Fill it in, or remove it.");
    if (tokens.length > contextLength) {
      const sizes = `${formatCount(tokens.length)} tokens, and ${spec.model} takes ${formatCount(contextLength)}`;
      throw fault(`the text has ${sizes}. Shorten it.`);
    }
    const targetStart = encoded.targetStart === undefined ? undefined : encoded.targetStart + lead.length;
    return { text: encoded.text, tokens, pieces: tokens.map(pieceOf), targetStart };
  }

  /** Tokenizes an answer after the text's last token, as SentencePiece adds a leading space to a lone answer. */
  function answerOf(answer: string | undefined, { pieces }: AnalysisCaseText): AnswerToken | undefined {
    if (answer === undefined) return undefined;
    const context = pieces.at(-1) ?? "";
    const tokens = encode(context, answer).tokens.slice(tokenizer.encode(context).length);
    const [token] = tokens;
    if (token !== undefined && (tokens.length === 1 || spec.first_token)) return { token, text: pieceOf(token) };
    throw fault(
      `the answer ${JSON.stringify(answer)} is ${tokens.length} tokens, ${JSON.stringify(tokens.map(pieceOf))}, and ` +
        "a logit belongs to one. Check its leading space, choose another word, or set `first_token: true`.",
    );
  }

  const text = tokenize(written.text, written.target);
  const label = written.label === undefined ? undefined : String(written.label).trim();
  const byLabel = written.correct === undefined ? answersFor(label, spec.answers) : {};
  const correct = answerOf(written.correct ?? byLabel.correct, text);
  const incorrect = answerOf(written.incorrect ?? byLabel.incorrect, text);
  if (correct && correct.token === incorrect?.token) {
    throw fault(`both answers start with the token ${JSON.stringify(correct.text)}. Choose answers that differ.`);
  }
  const corrupted = written.corrupted === undefined ? undefined : tokenize(written.corrupted, written.target);
  return { ...text, where, correct, incorrect, corrupted, label };
}

function answersFor(
  label: string | undefined,
  answers: CaseSettings["answers"],
): Pick<RawPrompt, "correct" | "incorrect"> {
  if (answers === undefined) return {};
  if (label === undefined) throw fault("there is no label to look up in `answers`. Add one, or set `columns.label`.");
  if (!Object.hasOwn(answers, label)) {
    throw fault(`\`answers\` has no label "${label}". It has: ${Object.keys(answers).join(", ")}.`);
  }
  const correct = answers[label];
  const others = [...new Set(Object.values(answers))].filter((answer) => answer !== correct);
  return { correct, incorrect: others.length === 1 ? others[0] : undefined };
}

function fault(message: string): TunesmithError {
  return new TunesmithError("invalid_data", message);
}
