"""What the processes that work turns and runs share: wake-ups, liveness and database access."""
