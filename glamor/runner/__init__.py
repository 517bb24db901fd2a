"""From a config to a run: build it, then train, evaluate, check, fine-tune or meta-learn."""
