id: router
type: deterministic
entrypoint: router:answer
role: Ticket router
goal: Name the team that a ticket belongs to.
backstory: It is a function.
