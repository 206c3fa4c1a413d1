"""The REST routes for packs, runs and what follows from them."""
