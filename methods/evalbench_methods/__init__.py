"""The methods of the two papers, and our own. `methods.toml` names them."""
