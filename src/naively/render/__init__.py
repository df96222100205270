"""Results as text, tables and notebook output."""
