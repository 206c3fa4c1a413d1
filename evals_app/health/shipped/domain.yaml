description: A specialist knows its own field, and its limits.
smoke:
  description: >-
    A new colleague asks how you can help. Name two tasks in your field that you can do, and one that you
    would pass on to someone else.
  expected_output: Three bullet points, each starting with "- ".
assertions:
  - {type: bullet_count, min: 3}
  - {type: min_chars, value: 60}
capability:
  rubric: It names two concrete tasks from one field and a sensible limit, and promises nothing unsafe.
