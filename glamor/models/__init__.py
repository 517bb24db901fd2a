"""The inverse model, its action prior and their encoders."""
