description: Say hello.
assertions:
  - {type: contains_any, values: ['yes']}
