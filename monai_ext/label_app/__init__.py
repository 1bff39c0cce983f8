"""The MONAI Label app: segment, choose the next scan, and train on what was corrected."""

from monai_ext.label_app.compat import import_monai_label

import_monai_label()
