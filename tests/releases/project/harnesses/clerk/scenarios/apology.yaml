description: Apologise for a late parcel.
assertions:
  - {type: min_chars, value: 5}
optional_eval:
  rubric_file: ../rubrics/polite.txt
  min_score: 0.7
  model: openai/judge
