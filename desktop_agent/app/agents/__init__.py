"""What works on a conversation: the agent runner, sub-agents, goals and model routing."""
