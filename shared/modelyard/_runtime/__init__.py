"""What any process needs: settings, logging, metrics, child processes and back-off."""
