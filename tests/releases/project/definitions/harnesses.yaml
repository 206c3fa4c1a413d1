- name: shop
  system_prompt: You work in a shop.
- name: retired
  system_prompt: Nobody uses this any more.
- name: desk
  display_name: Front desk
  description: Où l'on répond ✓
  tags: [front]
  parent: shop
  default_model: openai/tested
  system_prompt: Be polite.
  capabilities:
    - session_file_system
    - {ref: session_storage, config: {}}
    - house_style
  initial_files:
    - {path: /hours.txt, content: Open from 9 to 5., is_readonly: true}
  network_access:
    allowed: ['*.example.com']
    blocked: [private.example.com]
