"""The PostgreSQL backend: Django's own, with a limit on connections and a watchdog for frozen processes."""
