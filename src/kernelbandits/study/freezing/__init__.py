"""From a study's posteriors, and perhaps a log outside it, to a frozen policy."""
