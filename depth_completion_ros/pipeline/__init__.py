"""From input messages to output messages: the one way through for nodes and bags."""
