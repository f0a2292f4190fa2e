"""Runs `compilable` functions as machine code, on a copy of their records in native memory."""
