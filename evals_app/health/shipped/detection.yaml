description: Reads a detector's output. The task is text, so it does not show that the model can see.
smoke:
  description: >-
    A detector reported these labels and confidences: dog 0.91, bicycle 0.34, person 0.78.
    Which labels remain at a threshold of 0.5?
  expected_output: The labels that remain, and no others.
assertions:
  - {type: contains_any, values: [dog]}
  - {type: contains_any, values: [person]}
  - {type: forbids_regex, pattern: 'bicycle'}
capability:
  rubric: It keeps the dog and the person, and nothing else.
