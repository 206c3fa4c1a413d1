description: On which day of the week is the shop closed?
fixtures:
  - ../fixtures/policy.txt
assertions:
  - type: contains_any
    values: [Monday]
  - type: forbids_regex
    pattern: 'Sunday|Saturday'
  - type: max_chars
    value: 300
