agent_provider_id: code_mender
defaults:
  expected_output: One or two sentences that say what you did.
