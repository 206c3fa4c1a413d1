description: Give the stock of {goods} as JSON.
allow_truncated: true
inputs:
  matrix:
    - label: saddles
      goods: saddles
      description_append: Count the shop window too.
      assertions:
        - {type: equals, value: '{"count": 3}'}
assertions:
  - {type: json_parse, allow_fence: true}
  - type: json_schema
    schema: {type: object, required: [count]}
