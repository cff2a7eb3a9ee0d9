"""After a denial: requests, handoffs, compensation and trials."""
