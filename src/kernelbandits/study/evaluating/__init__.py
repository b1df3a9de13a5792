"""What another policy would have earned on logged decisions. `inference/off_policy.py` has the estimates."""
