description: 'A customer writes: "{message}" Reply to the customer.'
inputs:
  matrix:
    - label: late
      message: My boots are a week late.
    - label: torn
      message: The rug arrived torn.
    - label: charged
      message: You charged me twice!
optional_eval:
  criteria:
    polite:
      rubric: The answer apologises politely, and blames nobody.
      min_score: 0.5
