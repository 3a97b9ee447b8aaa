"""The part of the stand-in that belongs to no particular scheduler."""
