description: Writes a small function to a specification.
smoke:
  description: >-
    Write a Python function named clamp, with the parameters value, low and high. It gives back the value,
    moved to the nearer bound if it lies outside them.
  expected_output: The code, in the reply itself.
assertions:
  - {type: regex, pattern: 'def\s+clamp\s*\('}
  - {type: regex, pattern: '\breturn\b'}
capability:
  rubric: The code is valid Python, and is right for a value below, between and above the bounds.
