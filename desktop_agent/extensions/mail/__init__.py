"""The code behind the shipped mail plugin."""
