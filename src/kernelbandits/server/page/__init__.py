"""The page at `/`: the report kept up to date, beside forms to run the study with."""
