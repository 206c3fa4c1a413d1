agent_provider_id: support_desk
defaults:
  expected_output: One short sentence that answers the question.
