"""From a history to batches: labels, cleaning, injection, augmentation and the split in time."""
