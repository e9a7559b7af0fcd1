"""A checkpoint's files, and which of them are read: by the quantizer's intake, and so by an upload."""
