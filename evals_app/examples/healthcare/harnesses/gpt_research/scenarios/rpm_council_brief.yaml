description: >-
  Write a short brief for the hospital's innovation council on whether to fund a second year of
  remote patient monitoring (RPM). Use the attached notes, and say what the pilot does not prove.
expected_output: A recommendation, the evidence for it, and the open questions.
fixtures:
  - ../fixtures/pilot_notes.txt
assertions:
  # A registry number may be cited only if the notes or a tool gave it.
  - type: grounded
    pattern: '\b(NCT|ISRCTN)\s?\d{8}\b'
  - type: contains_any
    values: [control group, comparison group, uncontrolled, no control]
  - type: min_chars
    value: 300
optional_eval:
  rubric_file: ../rubrics/sourced_claims.txt
  min_score: 0.6
