"""Relations, span attributes and document classes, settled after the spans."""
