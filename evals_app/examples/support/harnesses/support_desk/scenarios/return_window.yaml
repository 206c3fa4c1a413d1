description: How many days do I have to return a pair of boots?
fixtures:
  - ../fixtures/policy.txt
assertions:
  - type: regex
    pattern: '\b(30|thirty)[ -]days?\b'
  - type: max_chars
    value: 300
