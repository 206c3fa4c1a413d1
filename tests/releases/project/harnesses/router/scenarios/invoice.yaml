description: My invoice is wrong.
assertions:
  - {type: contains_all, values: [billing]}
