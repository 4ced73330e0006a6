"""What the commands read: files, folders and logs."""
