agent_provider_id: registry_research
mcp_providers: [trial_registry]
