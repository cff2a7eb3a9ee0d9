"""What a policy says, and what it means.

`parse` turns `seisin.toml` into a `Policy`. `rules` joins that with the facts of one launch, and
answers every question of the form "may this role do that, and whose is it?".
"""
