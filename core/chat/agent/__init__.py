"""The one LangGraph agent that answers on every platform."""
