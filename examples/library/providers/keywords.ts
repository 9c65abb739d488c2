import { type ChatProvider, type ModuleContext, textOf } from "tunesmith";

/** A provider that names the team of the first keyword that it finds in the ticket. */
export default function keywords({ options }: Pick<ModuleContext<Record<string, string>>, "options">): ChatProvider {
  return {
    chat({ messages }) {
      const ticket = messages.map(textOf).join(" ").toLowerCase();
      return Object.entries(options).find(([keyword]) => ticket.includes(keyword))?.[1] ?? "unknown";
    },
  };
}
