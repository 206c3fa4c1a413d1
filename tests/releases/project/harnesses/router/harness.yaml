agent_provider_id: router
