description: '{question} Change nothing.'
expected_output: The amount in cents, as digits and nothing else.
tags: [read-only]
workspace:
  /: ../fixtures/project
inputs:
  matrix_file: ../fixtures/constants.csv
assertions:
  - {type: equals, value: '{cents}'}
  - {type: tool_not_called, name: write_file}
  - {type: tool_not_called, name: edit_file}
