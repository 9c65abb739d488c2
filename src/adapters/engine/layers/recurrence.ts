import type { GraphInputs } from "../graph/runtime.ts";
import type { ForwardPass, ModelShape } from "../models/architecture.ts";
import type { TokenForest } from "./attention-mask.ts";
import { ChunkedDeltaRule } from "./chunked-delta-rule.ts";
import { EarlierTokens } from "./earlier-tokens.ts";

/** The operations, other than attention, through which a token depends on earlier ones. */
export type RecurrentOperations = Pick<ForwardPass, "earlier" | "deltaRule">;

/** Convolutions and the delta rule over a forest of whole sequences, in which no token is cached. */
export class Recurrence {
  private readonly ancestors: EarlierTokens;
  private readonly rule: ChunkedDeltaRule | undefined;

  readonly operations: RecurrentOperations = {
    earlier: (x) => this.ancestors.gather(x),
    deltaRule: (inputs) => this.rule!.apply(inputs),
  };

  constructor({ convReach, delta }: ModelShape) {
    this.ancestors = new EarlierTokens(convReach);
    this.rule = delta && new ChunkedDeltaRule(delta);
  }

  *feed(forest: TokenForest): GraphInputs {
    yield* this.ancestors.feed(forest);
    yield* this.rule?.feed(forest) ?? [];
  }
}
