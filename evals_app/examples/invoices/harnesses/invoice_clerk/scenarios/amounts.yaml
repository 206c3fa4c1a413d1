description: '{question}'
expected_output: At most two sentences that end with the amount in dollars.
inputs:
  matrix_file: ../data/questions.csv
fixtures: ['../data/{invoice}']
assertions:
  - {type: number, name: amount, value: '{amount}'}
optional_eval:
  reference: '{solution}'
  criteria:
    correct: {preset: correct, min_score: 0.8}
    faithful: {preset: faithful, min_score: 0.8}
