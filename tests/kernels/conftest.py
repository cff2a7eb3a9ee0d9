from tools.guests.kernels import current

collect_ignore = [] if current() else ["guest"]
