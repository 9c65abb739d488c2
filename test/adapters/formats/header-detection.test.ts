import { expect, it } from "vitest";
import { FormatReader } from "../../../src/adapters/formats/format-reader.ts";
import { LIMITS, readAll } from "../../contract/dataset-reader.ts";

const read = (file, options = {}) => readAll(new FormatReader(LIMITS), file, options);

const TICKETS =
  "I was charged twice,billing\nThe app crashes on start,bug\nRefund my order,billing\nWhere is it?,shipping\n";

it.each([
  ["a label that comes again", TICKETS],
  [
    "labels that all differ",
    "I was charged twice,billing\nThe app crashes,bug\nWhere is my parcel?,shipping\nHi,other\n",
  ],
  [
    "a whole sentence first",
    "I was charged twice for the same order this month.,billing\nThe app crashes on start.,bug\n",
  ],
  ["questions and answers", "What is the capital of Peru?;Lima\nWho wrote Emma?;Jane Austen\n"],
  ["numbers for labels", "great\t1\nawful\t0\nfine\t2\n"],
  ["dates and amounts", "01.02.2024;12,50 €\n02.02.2024;8,00 €\n"],
  ["Chinese", "我被重复扣款了,账单\n应用一打开就崩溃,故障\n我的包裹在哪里,物流\n"],
  ["a label that could be a name", "Hi,question\nYo,praise\nWhy,question\n"],
])("refuses a table without a header that has %s", async (_, file) => {
  await expect(read(file)).rejects.toMatchObject({
    code: "invalid_data",
    message: expect.stringMatching(/^Line 1: .* not a header, since ".*header=false.*header=true/),
  });
  expect((await read(file, { header: false })).rows).toHaveLength(file.trim().split("\n").length);
});

it("numbers the columns with header=false, and takes the first row for their names with header=true", async () => {
  const { values, lines } = await read(TICKETS, { header: false });
  expect([values[0], lines[0]]).toEqual([{ column_1: "I was charged twice", column_2: "billing" }, 1]);
  expect(Object.keys((await read(TICKETS, { header: true })).values[0])).toEqual(["I was charged twice", "billing"]);
});

it.each([
  ["a first row with an empty cell", "Hello,\nBye,b\nSo,c\n", ["Hello", "Bye", "So"]],
  [
    "one column of sentences",
    "This is the first one.\nThis is the next.\n",
    ["This is the first one.", "This is the next."],
  ],
  ["Excel's line that names the separator", "sep=;\na;1\n", ["a"]],
])("with header=false, loses no row to %s", async (_, file, texts) => {
  expect((await read(file, { header: false })).values.map((row) => row.column_1)).toEqual(texts);
});

it.each([
  "Text zprávy,Kategorie\nDěkuji za přístup,díky\nNejde mi to,chyba",
  "Texte de la demande,Catégorie\nJe veux un remboursement,facturation\nMon colis est perdu,livraison",
  "nội dung câu hỏi,nhãn\ntôi bị trừ tiền hai lần trong tháng,phí\nứng dụng bị lỗi khi tôi mở lên,lỗi",
  "お問い合わせ内容,分類\n二重に請求されました,請求\nアプリが起動しません,不具合",
  "Сообщение клиента,Отдел\nС меня списали дважды,Оплата\nГде моя посылка,Доставка",
  "نص الرسالة,الفئة\nتم الخصم مني مرتين,فواتير\nأين طردي الآن,شحن",
  "What did you think of the service that you got today?,Team\nIt was good.,Sales\nToo slow for me.,Support",
  "Body of the ticket,team\nI want a refund,a\nIt broke in two,b\nIt is too late,a\nWhere is it now,b",
  "What the customer wrote,stars\nI want a refund,1\nIt is very good,5",
  "country,2023,2024\nPeru,5.1,5.3\nChad,2,2.1",
  "0,1\nHi there,1\nGo away,0",
  "question,A,B,answer\nWhich grade is best?,A,F,A\nWhich is worst?,A,F,B",
  "word,tag\nword,noun\nrun,verb\nred,adjective\nof,preposition\na,article\nhe,pronoun\nso,adverb\nor,conjunction\ngo,verb\nbe,verb\ndo,verb",
])("reads the header of %j", async (file) => {
  expect(Object.keys((await read(file)).values[0]).sort()).toEqual(file.split("\n")[0].split(",").sort());
});

it.each([
  [
    "one word above phrases",
    "mensaje enviado por el cliente,respuesta",
    (i) => `no me llega el pedido ${i},lo vemos hoy ${i}`,
  ],
  [
    "a capital above small letters",
    "What do you need help with?,Team",
    (i) => `Where is my order ${i}?,${i ? "team" : "Team_"}${i}`,
  ],
])("reads a wordy header that has %s", async (_, header, row) => {
  const file = [header, ...Array.from({ length: 20 }, (_, i) => row(i))].join("\n");
  expect(Object.keys((await read(file)).values[0])).toEqual(header.split(","));
});

it("leaves out the header of a second file that was joined on, and says so", async () => {
  expect(await read("zpráva,tým\na,x\n\uFEFFzpráva,tým\nb,y\n")).toMatchObject({
    values: [{ zpráva: "a" }, { zpráva: "b" }],
    warnings: [expect.stringMatching(/repeat the header/)],
  });
});

it("refuses a second header whose columns are in another order", async () => {
  await expect(read("text,label\na,x\nlabel,text\ny,b\n")).rejects.toThrow(/Line 3: the header is repeated/);
});
