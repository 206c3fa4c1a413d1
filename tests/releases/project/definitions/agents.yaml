name: assistant
display_name: Assistant
description: Answers in the chat.
tags: [front]
harness_name: desk
default_model: openai/tested
system_prompt: You take notes.
max_iterations: 10
parallel_tool_calls: false
