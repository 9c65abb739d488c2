import type { ChatDelta } from "../../ports/chat-model.ts";

const OPEN = "<think>";
const CLOSE = "</think>";

/**
 * Splits streamed text into the reasoning in a leading <think> block and the answer. Later tags are part of the answer.
 */
export class ThinkSplitter {
  private state: "start" | "thinking" | "answer" = "start";
  /** Text that is held back because it may turn out to be part of a tag, or the whitespace around one. */
  private held = "";
  private afterTag = false;

  constructor(private readonly emit: (delta: ChatDelta) => void) {}

  push(piece: string): void {
    this.held += piece;
    if (this.afterTag) this.held = this.held.trimStart();
    if (!this.held) return;
    this.afterTag = false;
    // Whitespace cannot complete a tag, and returning here avoids scanning a long run of it again for each piece.
    if (this.state !== "answer" && piece.trim() === "") return;
    if (this.state === "start") this.lookForOpening();
    else if (this.state === "thinking") this.lookForClosing();
    else this.flush();
  }

  flush(): void {
    this.release(this.held.length);
  }

  private lookForOpening(): void {
    const text = this.held.trimStart();
    if (text.startsWith(OPEN)) this.enter("thinking", text.slice(OPEN.length));
    else if (!OPEN.startsWith(text)) {
      this.state = "answer";
      this.flush();
    }
  }

  private lookForClosing(): void {
    const close = this.held.indexOf(CLOSE);
    const rest = this.held.slice(close + CLOSE.length);
    const lastAngle = this.held.lastIndexOf("<");
    const mayClose = lastAngle >= 0 && CLOSE.startsWith(this.held.slice(lastAngle));
    const end = close >= 0 ? close : mayClose ? lastAngle : undefined;
    this.release(this.held.slice(0, end).trimEnd().length);
    if (close >= 0) this.enter("answer", rest);
  }

  private enter(state: "thinking" | "answer", rest: string): void {
    this.state = state;
    this.held = "";
    this.afterTag = true;
    this.push(rest);
  }

  private release(length: number): void {
    const text = this.held.slice(0, length);
    this.held = this.held.slice(length);
    if (text) this.emit({ type: this.state === "thinking" ? "reasoning" : "text", text });
  }
}
