description: Translate "oui".
assertions:
  - {type: contains_any, values: ['yes']}
