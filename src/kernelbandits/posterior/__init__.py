"""All the linear algebra: posteriors that are updated by rank one."""
