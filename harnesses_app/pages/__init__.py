"""The console's pages for harnesses, agents, capabilities and sessions, and what all pages share."""
