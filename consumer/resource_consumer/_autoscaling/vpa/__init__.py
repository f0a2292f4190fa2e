"""The VPA: its spec, its recommender, and how its admission controller and its updater change pods."""
