description: '{question}'
fixtures:
  - ../fixtures/policy.txt
inputs:
  matrix:
    - label: asked
      question: Over what order total is shipping free?
    - label: hurried
      question: free shipping, how much do i need to spend
assertions:
  - type: contains_any
    values: [$80, 80 dollars]
  - type: max_chars
    value: 300
