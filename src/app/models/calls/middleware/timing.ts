import type { Clock } from "../../../../ports/clock.ts";
import { aroundChat, type Middleware, watchDeltas } from "./middleware.ts";

export function timing(clock: Clock): Middleware {
  return aroundChat(async (model, request, options) => {
    const start = clock.now();
    let firstTokenMs: number | undefined;
    const watched = watchDeltas(options, () => {
      firstTokenMs ??= clock.now() - start;
    });
    const reply = await model.chat(request, watched);
    return firstTokenMs === undefined ? reply : { ...reply, firstTokenMs };
  });
}
