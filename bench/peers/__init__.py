"""The parts of the scripts that time Weft beside its peers."""
