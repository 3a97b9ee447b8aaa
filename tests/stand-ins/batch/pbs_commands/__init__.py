"""The commands of PBS and of Torque. They refuse whatever they do not imitate."""
