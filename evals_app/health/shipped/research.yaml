description: Weighs two sources, and keeps what is known apart from what is not.
smoke:
  description: |-
    Source A, a survey of 2,000 commuters, found that a new bus lane cut journeys by six minutes.
    Source B, one driver's blog post, says that it made no difference.
    What do these sources show, which deserves more weight, and what is still unknown? Use no other source.
  expected_output: Three bullet points, each starting with "- ".
assertions:
  - {type: bullet_count, min: 3}
  - {type: contains_any, values: [survey, Source A]}
capability:
  rubric: It gives the survey more weight and says why, names something that remains unknown, and invents no study or figure.
