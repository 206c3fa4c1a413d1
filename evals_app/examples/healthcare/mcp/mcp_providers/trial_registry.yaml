id: trial_registry
description: A registry of three fictional trials.
stdio:
  command: python3
  args: [trial_registry.py]
  cwd: .
