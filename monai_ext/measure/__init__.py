"""From a segmented scan to figures: volumes, thickness, the fovea, ETDRS sectors, quality and visits."""
