import { join } from "node:path";
import { FolderArtifactStore } from "../../src/adapters/artifacts/folder-artifact-store.ts";
import { safetensorsFiles } from "../../src/adapters/engine/weights/safetensors.ts";
import { dot, type Matrix, sliceOf, zeros } from "../../src/domain/analysis/nd-array.ts";
import type { WritableFolder } from "../../src/domain/analysis/ops/operation.ts";
import { findSaeLens } from "../../src/domain/analysis/sae/saelens.ts";

export async function plainMultiply(a: Matrix, b: Matrix) {
  const [rows, columns] = [a.dims[0], b.dims[0]];
  const product = zeros(rows, columns);
  for (let i = 0; i < product.data.length; i++) {
    product.data[i] = dot(sliceOf(a, Math.floor(i / columns)).data, sliceOf(b, i % columns).data);
  }
  return product;
}

export function folderAt(...path: string[]): WritableFolder {
  const store = new FolderArtifactStore(join(...path));
  return {
    read: (file) => store.read(file),
    write: (file, content) => store.write(file, content),
    readTensors: async (file) => safetensorsFiles.decode(await store.read(file), file),
    writeTensors: (file, tensors) => store.write(file, safetensorsFiles.encode(tensors)),
  };
}

export async function loadSaeLens(folder: WritableFolder) {
  const load = await findSaeLens(folder);
  if (!load) throw new Error("The folder has no cfg.json.");
  return load();
}
