"""What training stores: the model, the files of a run folder, and exports."""
