"""Small pieces that every other package uses: the one error type, text that is safe to print,
reading files, and the fixed words and variable names. Nothing here knows what a policy is.
"""
