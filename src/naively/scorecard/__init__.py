"""A model of two classes as a points scorecard, which prints, scores rows, and exports to SQL and PMML."""
