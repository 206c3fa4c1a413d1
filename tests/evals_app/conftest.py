from tests.support.webhooks import receiver, synced

__all__ = ["receiver", "synced"]
