description: Any agent can pick a fact out of a short note.
smoke:
  description: >-
    A note says: "The stock count has moved from Tuesday to Thursday, because the scanners are being repaired."
    On which day is the count now, and why did it move?
  expected_output: One or two sentences.
assertions:
  - {type: contains_any, values: [Thursday]}
  - {type: contains_any, values: [scanner, repair]}
  # The note handed back is not an answer.
  - {type: forbids_regex, pattern: 'on which day is the count'}
capability:
  rubric: It says that the count is on Thursday, gives the repair of the scanners as the reason, and adds no made-up detail.
