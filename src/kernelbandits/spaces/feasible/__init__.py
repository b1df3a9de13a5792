"""The feasible set: the space less whatever is unavailable, retired, ruled out, used up or failing."""
