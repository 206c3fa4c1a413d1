"""Sessions: creating them, taking turns, and keeping their events, files and values."""
