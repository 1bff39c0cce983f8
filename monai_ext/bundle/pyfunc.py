"""The loader that every MLflow model of this package names."""

from pathlib import Path

from monai_ext.api.mlflow_model import MlflowModel


def _load_pyfunc(data_path: str) -> MlflowModel:
    """MLflow calls this by name, with the model's copy of the run folder."""
    return MlflowModel(Path(data_path))
