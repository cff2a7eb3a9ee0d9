"""What a policy says and means: parsing, patterns, profiles and the verdict."""
