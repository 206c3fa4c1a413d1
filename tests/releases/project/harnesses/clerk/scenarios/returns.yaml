description: Can I return {goods}?
expected_output: The number of days.
tags: [policy]
fixtures: [../fixtures/policy.txt]
inputs:
  matrix_file: ../fixtures/goods.csv
assertions:
  - {type: min_chars, value: 5}
  - {type: max_chars, value: 200}
  - {type: bullet_count, min: 1, max: 2}
  - {type: contains_any, values: ['yes', certainly]}
  - {type: contains_all, values: ['30', days], case_sensitive: true}
  - {type: contains_none, values: [never]}
  - {type: regex, pattern: '\b30 days'}
  - {type: forbids_regex, pattern: '\b60 days'}
  - {type: max_cost, value: 1}
  - {type: max_duration_s, value: 200}
