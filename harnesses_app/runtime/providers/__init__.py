"""Model calls: one module per wire protocol, behind one client that retries."""
