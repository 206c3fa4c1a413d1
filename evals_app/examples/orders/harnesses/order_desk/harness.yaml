agent_provider_id: order_desk
verbatim: true
