"""The verdict on a connection, and the spelling of the hosts and addresses that it judges."""
