"""What all HTML pages are made of: templates, styles, scripts, and B-scans in the form that their viewer takes."""

from monai_ext.reports.pages.render import write_page

__all__ = ["write_page"]
