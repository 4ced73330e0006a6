"""What comes in, as turns: spans and log files. The gateway and the commands share these."""
