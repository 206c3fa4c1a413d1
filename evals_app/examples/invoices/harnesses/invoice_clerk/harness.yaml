agent_provider_id: invoice_clerk
# These checks apply to every scenario of the pack.
assertions:
  - {type: python, name: brevity, entrypoint: 'checks:is_brief'}
