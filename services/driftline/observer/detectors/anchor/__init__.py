"""A proxy for harm, and the judges that check it."""
