"""Reports on runs: the HTML report, and the figures and tables that compare runs."""
