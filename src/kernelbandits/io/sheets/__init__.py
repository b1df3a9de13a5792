"""Tables in a study's terms: matching rows to arms and trials, rounding, units and duplicates."""
