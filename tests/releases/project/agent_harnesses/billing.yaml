id: billing
description: Uses every key of a profile.
smoke:
  topic: a late invoice
  description: Write a reminder about {topic}.
  expected_output: Plain text.
assertions:
  - {type: min_chars, value: 3}
capability:
  rubric: Polite.
  min_score: 0.5
