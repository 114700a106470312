"""What the tests drive: a real broker, other people's clients and readers, and the frazil binary."""
