"""The platform tiers: is each agent well defined, reachable, and able to do a simple task?"""
