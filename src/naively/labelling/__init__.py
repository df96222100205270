"""Getting more from each label: what to label next, and which labels are wrong."""
