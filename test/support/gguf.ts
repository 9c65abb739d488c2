import { readFileSync } from "node:fs";

/** Reads a GGUF file's metadata, and each tensor's shape, type and bytes up to the next tensor. */
export function readGguf(path: string) {
  const file = readFileSync(path);
  let at = 8;
  function take(size) {
    at += size;
    return file.subarray(at - size, at);
  }
  const uint32 = () => take(4).readUInt32LE();
  const uint64 = () => Number(take(8).readBigUInt64LE());
  const string = () => take(uint64()).toString();
  const list = (length, read) => Array.from({ length }, () => read());
  const readers = {
    4: uint32,
    5: () => take(4).readInt32LE(),
    6: () => take(4).readFloatLE(),
    7: () => take(1)[0] === 1,
    8: string,
    9: () => ((read) => list(uint64(), read))(readers[uint32()]),
  };

  const [tensorCount, keyCount] = [uint64(), uint64()];
  const metadata = Object.fromEntries(list(keyCount, () => [string(), readers[uint32()]()]));
  const infos = list(tensorCount, () => ({
    name: string(),
    dims: list(uint32(), uint64).reverse(),
    type: uint32(),
    offset: uint64(),
  }));
  const data = file.subarray(Math.ceil(at / 32) * 32);
  const tensors = infos.map((info, i) => [
    info.name,
    { ...info, bytes: data.subarray(info.offset, infos[i + 1]?.offset) },
  ]);
  return { metadata, tensors: Object.fromEntries(tensors) };
}
