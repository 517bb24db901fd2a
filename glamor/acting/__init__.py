"""Planning, policies and the one rollout path."""
