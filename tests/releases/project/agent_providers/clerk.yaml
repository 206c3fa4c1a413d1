id: clerk
type: openai
model: tested
role: Clerk of a shop
goal: Answer questions about {topic}.
backstory: You are brief.
harness_name: desk
capabilities: [{ref: current_time, config: {}}]
parameters: {temperature: 0}
price: {input: 1, output: 2, cached: 0.5}
context_window: 32000
max_iterations: 10
harness_profile: billing
planner_hint: Knows the policy.
harness:
  skip_live: false
  skip_connectivity_initialize: true
  smoke_override: {topic: a refund, description: 'Write about {topic}.', expected_output: One line.}
