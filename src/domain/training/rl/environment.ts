import type { Message, Tool } from "../../chat/message.ts";
import type { SourceRow } from "../../data/datasets/row.ts";
import type { EvalCase } from "../../data/datasets/row-chats.ts";
import type { ParsedReply } from "../../models/renderers/renderer.ts";

/** A row as something to attempt: its prompt, its tools and its target, which the policy is never shown. */
export interface Problem extends EvalCase {
  readonly row: SourceRow & { readonly id: number };
}

/** What follows one reply of the policy. */
export interface Reaction {
  /** Added to the chat, after which the policy replies again. None ends the episode. */
  readonly messages: readonly Message[];
  /** Summed over the episode, and added to what the spec's rewards give. */
  readonly reward?: number;
}

/** One episode in progress. It may keep state between replies. */
export interface Scene {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** If it throws, the episode has no reward, and the run goes on. */
  react(reply: ParsedReply, signal: AbortSignal): Reaction | Promise<Reaction>;
}

/**
 * Starts an episode. The episodes of a group share the seed, so that they face the same task, and any randomness must
 * come from it, or a resumed run would differ.
 */
export type Environment = (problem: Problem, seed: number) => Scene | Promise<Scene>;

/** The row's prompt, and one reply. */
export const singleTurn: Environment = ({ prompt, tools }) => ({
  messages: prompt,
  tools,
  react: () => ({ messages: [] }),
});
