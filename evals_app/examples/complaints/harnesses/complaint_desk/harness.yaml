agent_provider_id: complaint_desk
defaults:
  expected_output: A one-sentence apology.
