id: translator
type: anthropic
model: tested
role: Translator
goal: Translate.
backstory: Its provider has no key at first.
