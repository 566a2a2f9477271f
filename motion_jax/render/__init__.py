"""Pictures, videos and web pages of motion."""
