"""`send --follow`: keeps sending what is added to files and folders."""
