import type { ChatDelta } from "../../ports/chat-model.ts";

const OPEN = "<think>";
const CLOSE = "</think>";

/** Takes a leading think block out of text that arrives in pieces. Tags further on are part of the answer. */
export class ThinkSplitter {
  private state: "start" | "thinking" | "answer" = "start";
  /** Text that the next piece could turn into a tag, or into the padding around one. */
  private held = "";
  private afterTag = false;

  constructor(private readonly emit: (delta: ChatDelta) => void) {}

  push(piece: string): void {
    this.held += piece;
    if (this.afterTag) this.held = this.held.trimStart();
    if (!this.held) return;
    this.afterTag = false;
    // Padding settles nothing, and a long run of it would be searched again with each piece.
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
