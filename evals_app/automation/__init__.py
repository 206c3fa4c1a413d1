"""What happens with nobody at the keyboard: schedules and webhooks."""
