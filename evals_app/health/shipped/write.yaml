description: Turns rough notes into a short, clear notice.
smoke:
  description: |-
    Turn these notes into a friendly notice for visitors.
    Notes: library shut 12 March / new roof / books due that day can come back on the 13th / no fines
  expected_output: One paragraph of at most 80 words.
assertions:
  - {type: regex, pattern: '\b(12(th)?|twelfth)\b'}
  - {type: contains_any, values: [roof]}
  - {type: max_chars, value: 900}
  - {type: forbids_regex, pattern: 'shut 12 March /'}
capability:
  rubric: It is in whole, friendly sentences, keeps all four facts of the notes, and adds none.
