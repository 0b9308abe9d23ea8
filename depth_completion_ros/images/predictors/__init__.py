"""One for each kind of network: from measurements, through a backend, to what the network makes of them."""
