description: Reasons about a scene. The task is text, so it does not show that the model can see.
smoke:
  description: >-
    A photograph is described like this: a red mug stands to the left of a laptop, and a plant stands to the
    laptop's right. Which object is in the middle, and how many objects are there?
  expected_output: One sentence.
assertions:
  - {type: contains_any, values: [laptop]}
  - {type: regex, pattern: '\b(3|three)\b'}
capability:
  rubric: It puts the laptop in the middle, counts three objects, and claims nothing that the description lacks.
