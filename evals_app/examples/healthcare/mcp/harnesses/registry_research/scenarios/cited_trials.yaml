description: >-
  Search the registry for trials of home monitoring in heart failure, and tell the innovation council what they found.
expected_output: A few sentences that give each trial's registry id.
assertions:
  - {type: tool_called, name: mcp_trial_registry__search_trials}
  # `grounded` alone would pass an answer that cites nothing.
  - {type: regex, pattern: '\bDEMO-\d+'}
  - {type: grounded, pattern: '\b(DEMO-|NCT|ISRCTN)\s?\d+'}
