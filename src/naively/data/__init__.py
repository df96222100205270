"""From whatever a user passes to typed columns: schema, inference and adapters."""
