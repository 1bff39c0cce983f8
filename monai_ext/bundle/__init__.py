"""Finding, checking and running the bundle's configs, and the run folder that training writes."""
