import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { client } from "../../api.ts";
import { navigate } from "../../router.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { refOf } from "./paths.ts";

export function DeleteButton({ dataset }: { dataset: Dataset }): VNode {
  const [asking, setAsking] = useState(false);
  const remove = async (form: FormData): Promise<void> => {
    const all = form.has("all");
    await client().deleteDataset(all ? dataset.name : refOf(dataset), { all });
    navigate("/datasets");
  };

  return (
    <>
      <button type="button" onClick={() => setAsking(true)}>
        Delete
      </button>
      {asking && (
        <FormDialog
          title={`Delete ${refOf(dataset)}?`}
          confirm="Delete for good"
          destructive
          onSubmit={remove}
          onClose={() => setAsking(false)}
        >
          <p>Its rows cannot be brought back.</p>
          <label>
            <input type="checkbox" name="all" /> Also delete every other version of {dataset.name}
          </label>
        </FormDialog>
      )}
    </>
  );
}
