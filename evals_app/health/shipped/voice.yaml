description: Answers in words that can be read aloud.
smoke:
  description: >-
    Your reply will be spoken to a caller, who asks when the shop closes today. It closes at 18:00.
    Give the time as a person would say it.
  expected_output: One or two short sentences, with no formatting.
assertions:
  - {type: regex, pattern: '\b(six|6)(\b|pm)'}
  - {type: max_chars, value: 400}
  - {type: forbids_regex, pattern: '[*#`|]'}
capability:
  rubric: It says that the shop closes at six in the evening, and sounds natural when it is read aloud.
