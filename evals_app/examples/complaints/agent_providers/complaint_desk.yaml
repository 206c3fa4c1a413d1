id: complaint_desk
type: local
model: HuggingFaceTB/SmolLM2-360M-Instruct
system_prompt: You work for a shop. Apologise to the customer in one short sentence.
