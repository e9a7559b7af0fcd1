"""From a checkpoint to a finished artifact folder."""
