"""Recording runs and studies in MLflow."""
