/** Converts a text-only model's weight name to the name that a vision-language model uses. */
export function inLanguageModel(name: string): string {
  return name.replace(/^model\.(?!language_model\.)/, "model.language_model.");
}

/** Returns the names that a weight may have in a model's files, given its name in transformers. */
export function storedNames(name: string): string[] {
  return [
    name,
    inLanguageModel(name),
    // Gemma 3 and Mistral 3 store a whole text model, with its output layer, beside the vision tower.
    `language_model.${name.replace("model.language_model.", "model.")}`,
    // A model saved without its output head, such as GPT-2, lacks the first segment of each weight name.
    name.slice(name.indexOf(".") + 1),
  ];
}
