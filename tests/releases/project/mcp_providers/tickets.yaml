id: tickets
description: No scenario uses it, so it is never started.
required_env: [TICKETS_TOKEN]
stdio:
  command: tickets-mcp
  env: {TOKEN: '${TICKETS_TOKEN}'}
