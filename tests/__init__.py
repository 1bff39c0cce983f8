"""A regular package, so that it hides the `tests` package that the wheel of MONAI Label installs."""
