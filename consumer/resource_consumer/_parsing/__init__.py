"""From YAML or JSON to validated data, with the line of every problem. Pure."""
