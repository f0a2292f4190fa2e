"""From a scenario file to steps, shapes and expectations. Pure."""
