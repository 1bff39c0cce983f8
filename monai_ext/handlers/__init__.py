"""What happens around the engines' steps: records, checkpoints, tracking and results."""

from monai_ext.handlers.best_model import BestModel
from monai_ext.handlers.checkpoint import Checkpoint
from monai_ext.handlers.history import History
from monai_ext.handlers.progress import Progress
from monai_ext.handlers.tracking import Tracker
from monai_ext.handlers.writers import EvaluationWriter, PredictionWriter

__all__ = ["BestModel", "Checkpoint", "EvaluationWriter", "History", "PredictionWriter", "Progress", "Tracker"]
