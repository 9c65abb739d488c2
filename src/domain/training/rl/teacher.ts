import { type Message, textOf } from "../../chat/message.ts";
import type { Tokenizer } from "../../chat/tokens.ts";

/**
 * Adds the teacher's system prompt to a chat. Elsewhere a row's own system message replaces the default prompt, but
 * here both are kept, or the teacher would see the same chat as the student.
 */
export function withTeacherPrompt(messages: readonly Message[], prompt: string | undefined): readonly Message[] {
  if (prompt === undefined) return messages;
  const [first, ...rest] = messages;
  if (first?.role !== "system") return [{ role: "system", content: prompt }, ...messages];
  // A student that started from the teacher's checkpoint has its prompt already.
  if (textOf(first) === prompt) return messages;
  return [{ ...first, content: `${prompt}\n\n${textOf(first)}` }, ...rest];
}

/** Describes the first token id that differs between the student's and the teacher's vocabulary, if there is one. */
export function vocabularyClash(student: Tokenizer, teacher: Tokenizer): string | undefined {
  const shown = (spelling: string | undefined): string =>
    spelling === undefined ? "unused" : JSON.stringify(spelling);
  // Some vocabularies leave ids unused before their control tokens.
  const lastControl = Math.max(0, ...student.controlTokens.values(), ...teacher.controlTokens.values());
  for (let id = 0; ; id++) {
    const [ours, theirs] = [student.spellingOf(id), teacher.spellingOf(id)];
    if (ours !== theirs) return `token ${id} is ${shown(ours)} to the student and ${shown(theirs)} to the teacher`;
    if (ours === undefined && id > lastControl) return undefined;
  }
}
