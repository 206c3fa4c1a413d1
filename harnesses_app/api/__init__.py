"""The REST API for harnesses, agents, capabilities and sessions. Views are thin."""
