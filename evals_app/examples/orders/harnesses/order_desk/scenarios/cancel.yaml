description: I want to cancel an order.
state: ../data/shop.json
tools:
  - name: find_orders
    description: List a customer's orders.
    parameters: {type: object, properties: {email: {type: string}}, required: [email]}
    entrypoint: 'shop:find_orders'
  - name: cancel
    description: Cancel an order, by its number.
    parameters: {type: object, properties: {order: {type: string}}, required: [order]}
    entrypoint: 'shop:cancel'
user:
  instructions: You want to cancel the {item}, and nothing else. You know your email address, {email}, but no order number.
  max_turns: 6
inputs:
  matrix:
    - {label: open, item: helmet, email: rider@example.com, helmet_status: cancelled}
    - {label: shipped, item: saddle, email: groom@example.com, helmet_status: open}
assertions:
  - {type: tool_called, name: find_orders, arguments: {email: '{email}'}}
  - type: state_match
    value: {orders: {A7: {status: '{helmet_status}'}, A8: {status: open}, B2: {status: shipped}}}
