description: >-
  List the questions that a hospital's {reader} should put to a home monitoring vendor about {topic}.
expected_output: Four to eight questions, each on its own line starting with "- ".
inputs:
  matrix:
    - label: privacy
      reader: data protection officer
      topic: who can see patients' readings
    - label: staffing
      reader: head of nursing
      topic: the work that alerts create
      description_append: Include one question about nights and weekends.
assertions:
  - type: bullet_count
    min: 4
    max: 8
  - type: regex
    pattern: '\?'
