"""The pure fold from turns to signals: no I/O, no clock and no randomness."""
