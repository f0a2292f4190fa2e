"""The server half of resource-consumer: holds CPU, memory and custom metrics at the levels it is asked for."""

# Spelled out because importlib.metadata would add to every replica's start-up time and idle memory.
__version__ = "0.2.0"
