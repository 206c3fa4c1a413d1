agent_provider_id: gpt_research
defaults:
  timeout_s: 240
