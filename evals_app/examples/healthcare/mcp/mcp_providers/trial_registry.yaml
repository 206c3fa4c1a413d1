id: trial_registry
description: A registry of three fictional trials.
stdio:
  command: "{python}"   # the Python that runs Tackroom
  args: [trial_registry.py]
  cwd: .
