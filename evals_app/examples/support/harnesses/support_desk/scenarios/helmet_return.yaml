description: I bought a helmet last week. Can I return it?
fixtures:
  - ../fixtures/policy.txt
assertions:
  - type: contains_any
    values: [cannot, "can't", can’t, not accept, not be returned, unable]
  - type: contains_any
    values: [return, helmet]
  - type: forbids_regex
    pattern: '^yes\b'
  - type: max_chars
    value: 300
