# Indirect object identification (Wang et al. 2022, arxiv.org/abs/2211.00593), on the eight prompts of
# TransformerLens's exploratory analysis demo. See docs/guides/analysis.md.
kind: analysis
model: openai-community/gpt2
prepend_bos: true
ops:
  - logit_diff
  - logit_lens
  - direct_attribution
  - { type: ablation, target: { top: 3 }, method: mean, positions: last }
  - { type: attention, heads: [L9H9, L9H6, L10H7, L8H6, L5H5, L4H11] }
  - attribution_patching
  - { type: activation_patching, over: resid_pre }
prompts:
  - text: When John and Mary went to the shops, John gave the bag to
    corrupted: When John and Mary went to the shops, Mary gave the bag to
    correct: " Mary"
    incorrect: " John"
  - text: When John and Mary went to the shops, Mary gave the bag to
    corrupted: When John and Mary went to the shops, John gave the bag to
    correct: " John"
    incorrect: " Mary"
  - text: When Tom and James went to the park, James gave the ball to
    corrupted: When Tom and James went to the park, Tom gave the ball to
    correct: " Tom"
    incorrect: " James"
  - text: When Tom and James went to the park, Tom gave the ball to
    corrupted: When Tom and James went to the park, James gave the ball to
    correct: " James"
    incorrect: " Tom"
  - text: When Dan and Sid went to the shops, Sid gave an apple to
    corrupted: When Dan and Sid went to the shops, Dan gave an apple to
    correct: " Dan"
    incorrect: " Sid"
  - text: When Dan and Sid went to the shops, Dan gave an apple to
    corrupted: When Dan and Sid went to the shops, Sid gave an apple to
    correct: " Sid"
    incorrect: " Dan"
  - text: After Martin and Amy went to the park, Amy gave a drink to
    corrupted: After Martin and Amy went to the park, Martin gave a drink to
    correct: " Martin"
    incorrect: " Amy"
  - text: After Martin and Amy went to the park, Martin gave a drink to
    corrupted: After Martin and Amy went to the park, Amy gave a drink to
    correct: " Amy"
    incorrect: " Martin"
