"""A prediction in the formats of other programs: its surfaces, and its mask as PNG, .seg.nrrd and DICOM."""
