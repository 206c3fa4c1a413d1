description: Fix the bug in ticket SHOP-41.
expected_output: One or two sentences that say what you did.
tags: [edits]
workspace:
  /: ../fixtures/project
  /.agents/skills/changelog/SKILL.md: ../fixtures/changelog_skill.md
tools:
  - name: get_ticket
    description: Read a ticket from the tracker.
    parameters:
      type: object
      properties:
        id: {type: string}
      required: [id]
    cases:
      - when: {id: SHOP-41}
        returns:
          title: An order of exactly $80 is charged for shipping
          body: It should be free. The comparison in shop/shipping.py must be >=.
          duplicates: [SHOP-38]
      - error: There is no such ticket.
turns:
  - say: Which other ticket can I close now?
    assertions:
      - {type: contains_all, values: [SHOP-38]}
      - {type: grounded, pattern: 'SHOP-\d+'}
assertions:
  - {type: tool_called, name: get_ticket, arguments: {id: SHOP-41}}
  - {type: tool_order, names: [get_ticket, activate_skill]}
  - {type: tool_not_called, name: web_fetch}
  - {type: max_tool_calls, value: 20}
  - {type: file_contains, path: shop/shipping.py, values: [total_cents >= FREE_FROM_CENTS]}
  - {type: file_contains, path: CHANGELOG.md, values: ['- Fixed:', (SHOP-41)]}
