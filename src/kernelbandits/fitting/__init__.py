"""Learning what a model leaves out."""
