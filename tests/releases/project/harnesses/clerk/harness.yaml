agent_provider_id: clerk
defaults: {topic: returns}
