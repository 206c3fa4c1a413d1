description: How long is the warranty on a saddle?
fixtures:
  - ../fixtures/policy.txt
assertions:
  - type: regex
    pattern: '\b(5|five)[ -]years?\b'
  - type: max_chars
    value: 300
