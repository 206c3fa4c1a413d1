description: Gets a problem of two steps right.
smoke:
  description: >-
    A tank holds 50 litres. A pump adds 9 litres a minute, while a leak loses 2 litres a minute.
    How many litres does it hold after 6 minutes? It is large enough not to overflow.
  expected_output: The working in a few lines, then the number of litres.
assertions:
  - {type: regex, pattern: '\b(92|ninety-two)\b'}
capability:
  rubric: It finds a net gain of 7 litres a minute, or the equivalent, and ends at 92 litres with no wrong step.
