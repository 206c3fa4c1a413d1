"""Webhooks: who subscribes, the notices that are queued for them, and sending those notices."""
