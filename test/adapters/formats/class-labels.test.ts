import { parquetWriteBuffer } from "hyparquet-writer";
import { expect, it } from "vitest";
import { readParquet } from "../../../src/adapters/formats/parquet/reader.ts";
import { LIMITS, readAll } from "../../contract/dataset-reader.ts";

const read = (file) => readAll({ read: (bytes) => readParquet(bytes, LIMITS) }, file);

const SENTIMENT = { names: ["negative", "neutral", "positive"], _type: "ClassLabel" };

function parquetOf(type, data, feature) {
  const features = { label: feature, n: { dtype: "int64", _type: "Value" } };
  return parquetWriteBuffer({
    columnData: [
      { name: "label", type, data },
      { name: "n", type: "INT32", data: data.map(() => 1) },
    ],
    kvMetadata: [{ key: "huggingface", value: JSON.stringify({ info: { features } }) }],
  });
}

it("gives a class label's name, leaves an unlabelled row empty, and keeps other numbers", async () => {
  const { values } = await read(parquetOf("INT64", [2n, 0n, -1n, null], SENTIMENT));
  expect(values).toEqual(["positive", "negative", null, null].map((label) => ({ label, n: 1 })));
});

it.each([
  [{ feature: SENTIMENT, _type: "List" }, [1, 2], ["neutral", "positive"]],
  [[{ tag: SENTIMENT }], [{ tag: 0, at: 2 }], [{ tag: "negative", at: 2 }]],
  [{ feature: { tag: SENTIMENT }, _type: "Sequence" }, { tag: [2, 2] }, { tag: ["positive", "positive"] }],
])("names the labels inside %j", async (feature, stored, label) => {
  expect((await read(parquetOf("JSON", [stored], feature))).values).toEqual([{ label, n: 1 }]);
});

it("refuses a label that has no name", () =>
  expect(read(parquetOf("INT32", [0, 3], SENTIMENT))).rejects.toThrow(/^Line 2: "label" has the label 3/));
