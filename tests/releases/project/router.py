def answer(text, context, messages, system_prompt, conversation_id, mcp_tool_results_or_handles):
    """Takes every documented argument, so that a call without one fails."""
    return {"team": "billing", "messages": len(messages)}
