import type { VNode } from "preact";
import type { Comparison, Flip, FlipQuery } from "../../../../domain/evaluation/comparison/comparison.ts";
import { useQuery } from "../../router.ts";
import { Paged } from "../../ui/paged.tsx";
import { Choices } from "./parts.tsx";
import { Question, Reply } from "./sample-parts.tsx";

/** The service lists losses first, since a better mean hides them. */
export function Flips({ comparison, scorer }: { comparison: Comparison; scorer: string }): VNode {
  const { baseline, candidate, scores } = comparison;
  const { improved = 0, regressed = 0 } = scores[scorer] ?? {};
  const [change, setChange] = useQuery("change");
  const query = { baseline: baseline.id, candidate: candidate.id, scorer, change: change as FlipQuery["change"] };
  const choices = [
    { value: "", label: "All", count: improved + regressed },
    { value: "regressed", label: "Got worse", count: regressed },
    { value: "improved", label: "Improved", count: improved },
  ];
  const reply = (title: string, { sample, score }: Flip["baseline"]): VNode => (
    <Reply title={title} sample={sample} scores={{ [scorer]: { ...sample.scores[scorer], value: score } }} />
  );
  return (
    <>
      <div class="toolbar">
        <Choices label="Change" choices={choices} chosen={change} choose={setChange} />
      </div>
      <Paged<Flip>
        load={(api, page) => api.flips(query, page)}
        deps={[query]}
        label="changed rows"
        pageSize={25}
        total={choices.find(({ value }) => value === change)?.count}
        empty={change ? "No row changed this way." : "No row's score changed."}
      >
        {(flips) =>
          flips.map((flip) => (
            <article key={flip.baseline.sample.index} class="sample flip">
              <b class={`score ${flip.change === "improved" ? "good" : "bad"}`}>
                {flip.change === "improved" ? "Improved" : "Got worse"}
              </b>
              <Question sample={flip.baseline.sample} />
              <div class="halves">
                {reply(`Baseline · ${baseline.model}`, flip.baseline)}
                {reply(`Candidate · ${candidate.model}`, flip.candidate)}
              </div>
            </article>
          ))
        }
      </Paged>
    </>
  );
}
