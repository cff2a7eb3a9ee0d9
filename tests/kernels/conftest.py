from tests.kernels.guests import current

collect_ignore = [] if current() else ["guest"]
