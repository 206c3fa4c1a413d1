"""The catalogs of agents and MCP servers."""
