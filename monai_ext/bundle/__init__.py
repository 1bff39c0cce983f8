"""Finding, stacking and checking the configs. `model` and `pyfunc` are names that stored runs and models use."""
