description: Do you deliver on Sundays?
min_pass_rate: 1 of 2
assertions:
  - {type: contains_any, values: ['yes']}
