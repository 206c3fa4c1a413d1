description: >-
  From the attached notes, give the number of patients who joined the pilot and the number still
  sending readings at the end.
expected_output: 'One JSON object with the keys "enrolled" and "active", with no code fence or other text.'
fixtures:
  - ../fixtures/pilot_notes.txt
assertions:
  - type: json_parse
  - type: regex
    pattern: '"enrolled"\s*:\s*120\b'
  - type: regex
    pattern: '"active"\s*:\s*78\b'
