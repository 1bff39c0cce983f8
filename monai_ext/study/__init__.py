"""Training and scoring several recipes on one data list, and comparing them."""
