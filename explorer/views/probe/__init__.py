"""What and where: the weight that other words would get, in the places before the chosen token."""
