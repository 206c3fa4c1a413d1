description: Refund order 1042, and note it in log.md.
workspace:
  /policy.txt: ../fixtures/policy.txt
tools:
  - name: refund
    description: Refund an order.
    parameters:
      type: object
      properties: {order: {type: integer}}
      required: [order]
    cases:
      - when: {order: 1042}
        returns: {reference: RF-77}
      - error: There is no such order.
turns:
  - say: What is the reference?
    assertions:
      - {type: contains_all, values: [RF-77]}
assertions:
  - {type: tool_called, name: refund, arguments: {order: 1042}, max: 1}
  - {type: tool_not_called, name: delete_file}
  - {type: tool_order, names: [refund, write_file]}
  - {type: max_tool_calls, value: 2}
  - {type: file_contains, path: log.md, values: ['1042']}
  - {type: grounded, pattern: 'RF-\d+'}
