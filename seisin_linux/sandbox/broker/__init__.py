"""The broker: it does for a run what the policy allows and Landlock cannot express."""
