import { type Message, type Tool, type ToolCall, withThinking } from "../../../chat/message.ts";
import { escapeRegExp } from "../../../chat/tokens.ts";

// A template says how to write a reply, and not how to read one. So these replies are written with it, and the text
// around their parts shows the syntax. Each part is a word that no template contains.

export const [THOUGHT, ANSWER, NAME, VALUE] = ["Zthought", "Zanswer", "Zname", "Zvalue"];
/** In alphabetical order, because some templates sort the arguments. */
export const KEYS = ["Zkeya", "Zkeyb"] as const;
/** Nine letters, as Mistral's template requires. */
const CALL_ID = "Zcallidxx";

export const QUESTION: Message = { role: "user", content: "?" };
export const PLAIN_REPLY: Message = { role: "assistant", content: ANSWER };
export const REASONED_REPLY: Message = { role: "assistant", content: withThinking(THOUGHT, ANSWER) };
export const RESULT: Message = { role: "tool", name: NAME, tool_call_id: CALL_ID, content: "?" };
export const TOOL: Tool = {
  type: "function",
  function: { name: "f", description: "?", parameters: { type: "object", properties: {} } },
};

/** A reply with one call for each set of arguments. */
export function replyCalling(...argumentSets: readonly object[]): Message {
  const calls = argumentSets.map(
    (given): ToolCall => ({
      type: "function",
      id: CALL_ID,
      function: { name: NAME, arguments: JSON.stringify(given) },
    }),
  );
  return { role: "assistant", content: "", tool_calls: calls };
}

/** A pattern for any white space. It gives none back, so that a long run of it is not tried in every split. */
export const SPACE = "\\s*(?!\\s)";

/** The tags in a template's text, such as `<tool_call>`, `<|end|>` and `[ARGS]`, whether or not they are tokens. */
export function tagsIn(text: string): string[] {
  return text.match(/<[^<>]+>|\[\/?[A-Z_]+\]/g) ?? [];
}

/**
 * A regular expression for a piece of a sample reply, which allows any white space where the template writes some or
 * may. It captures the function's `name` and the call's `id`.
 */
export function patternOf(piece: string): string {
  const parts = piece.split(new RegExp(`(${NAME}|${CALL_ID}|\\s+|\\b\\d+\\b|(?<=[>{])(?=[<{"])|(?=[{}]))`));
  const patterns = parts.map((part, i) => {
    if (i % 2 === 0) return escapeRegExp(part);
    const group = part === NAME ? "name" : part === CALL_ID ? "id" : undefined;
    if (group) return i === parts.lastIndexOf(part) ? `(?<${group}>[\\w.:/-]{1,128})` : "[\\w.:/-]{0,128}";
    return /\d/.test(part) ? "\\d+" : SPACE;
  });
  return patterns.join("");
}
