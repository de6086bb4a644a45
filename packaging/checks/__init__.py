"""Black-box checks of the shipped application, run by check.py."""
