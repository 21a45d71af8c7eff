"""Reference methods from the wider field. `methods.toml` names them."""
