"""Files that are copied into an imported pack, where they call its JavaScript and Python checks."""
