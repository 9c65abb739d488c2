/** Steering vectors are graph inputs, so each mode compiles once for any direction, hook and strength. */
import { isRemovalHook, isResidualHook, type Steering } from "../../../domain/models/steering.ts";
import { minus, plus, sumLast, times } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { floats, input, type OnnxValue, stopGradient } from "../graph/tensor.ts";
import type { ForwardPass } from "../models/architecture.ts";
import type { ProgramFactory, ResidentModel } from "../resident-model.ts";
import type { LoraLayers } from "../weights/lora.ts";

/** The part of a graph that applies steering. It has no backward rule, since a steered model is never trained. */
export interface SteeringHook {
  readonly hook: ForwardPass["hook"];
  feed(steering: Steering | undefined): GraphInputs;
}

export const UNSTEERED: SteeringHook = { hook: (_name, x) => x, feed: () => [] };

/** Returns a new hook for the mode of `steering`. */
export function steeringHook(steering: Steering | undefined): SteeringHook {
  return steering ? { add: addition, project_out: removal }[steering.mode]() : UNSTEERED;
}

/** Makes a program factory for each steering mode, and one whose graph has no steering nodes at all. */
export function steerable<Program>(
  trace: (model: ResidentModel, lora: LoraLayers, steer: SteeringHook) => Promise<Program>,
): (steering: Steering | undefined) => ProgramFactory<Program> {
  const factories: Record<Steering["mode"] | "none", ProgramFactory<Program>> = {
    none: (model, lora) => trace(model, lora, UNSTEERED),
    add: (model, lora) => trace(model, lora, addition()),
    project_out: (model, lora) => trace(model, lora, removal()),
  };
  return (steering) => factories[steering?.mode ?? "none"];
}

/** Steers by adding a vector at every residual hook. All hooks but the chosen one are fed zeros. */
function addition(): SteeringHook {
  const addends = new Map<string, OnnxValue>();
  return {
    hook(name, x) {
      if (!isResidualHook(name)) return x;
      addends.set(name, input());
      return stopGradient(plus(x, addends.get(name)!));
    },
    *feed(steering) {
      const { hook, vector, strength = 1 } = steering!;
      const zeros = floats(new Float32Array(vector.length));
      for (const [name, addend] of addends) {
        yield [addend, name === hook ? floats(vector.map((value) => strength * value)) : zeros];
      }
    },
  };
}

function removal(): SteeringHook {
  const unit = input(); // [width]
  return {
    hook: (name, x) => (isRemovalHook(name) ? stopGradient(minus(x, times(sumLast(times(x, unit)), unit))) : x),
    *feed(steering) {
      const { vector } = steering!;
      const length = Math.hypot(...vector);
      yield [unit, floats(vector.map((value) => value / length))];
    },
  };
}
