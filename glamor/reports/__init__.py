"""What people look at after a run: the HTML report and the W&B workspace."""
