import type { EvalDefinition } from "../catalogue/definition.ts";

/** These questions were written by a model. No answer appears in its question or in a likely wrong answer. */
const FACTS: Record<string, readonly (readonly [question: string, ...answers: string[]])[]> = {
  geography: [
    ["What is the capital of Australia?", "Canberra"],
    ["What is the capital of Canada?", "Ottawa"],
    ["What is the capital of Nigeria?", "Abuja"],
    ["Which river flows through Budapest?", "Danube"],
    ["In which country is Mount Kilimanjaro?", "Tanzania"],
    ["What is the deepest lake in the world?", "Baikal"],
    ["What is the official language of Brazil?", "Portuguese"],
    ["Which strait separates Spain from Morocco?", "Gibraltar"],
  ],
  science: [
    ["Which element has the symbol K?", "potassium"],
    ["Which element has the symbol W?", "tungsten", "wolfram"],
    ["Which gas makes up most of the Earth's atmosphere?", "nitrogen"],
    ["Which planet of the solar system has the hottest surface?", "Venus"],
    ["Which organ of the human body makes insulin?", "pancreas"],
    ["What is the SI unit of pressure?", "pascal"],
    ["Which base takes the place of thymine in RNA?", "uracil"],
    ["What is the longest bone in the human body?", "femur", "thigh"],
  ],
  history: [
    ["In which year did the Berlin Wall fall?", "1989"],
    ["In which year was the Battle of Hastings fought?", "1066"],
    ["Who was the first person to travel into space?", "Gagarin"],
    ["Who led the first expedition to reach the South Pole?", "Amundsen"],
    ["Who was the first prime minister of independent India?", "Nehru"],
    ["Which city did the Ottomans capture in 1453?", "Constantinople", "Istanbul"],
    ["From which country did the United States buy Alaska?", "Russia"],
    ["Who was the first Roman emperor?", "Augustus", "Octavian"],
  ],
  arts: [
    ["Who wrote the novel Things Fall Apart?", "Achebe"],
    ["Who wrote the novel Frankenstein?", "Shelley"],
    ["Who wrote Don Quixote?", "Cervantes"],
    ["Who painted Girl with a Pearl Earring?", "Vermeer"],
    ["Who painted Guernica?", "Picasso"],
    ["Who composed the violin concertos called The Four Seasons?", "Vivaldi"],
    ["Who directed the film Seven Samurai?", "Kurosawa"],
    ["Who made the woodblock print The Great Wave off Kanagawa?", "Hokusai"],
  ],
};

export const factuality: EvalDefinition = {
  description: "Probe: settled facts, answered in a few words. 32 model-written questions",
  rows: Object.entries(FACTS).flatMap(([category, facts]) =>
    facts.map(([question, ...answers]) => ({ category, question: `${question} Answer in a few words.`, answers })),
  ),
  settings: {
    columns: { input: "question", targets: "answers" },
    scorers: ["contains"],
    group_by: "category",
  },
};
