"""The HTTP server: `protocol` is what it is asked, `service` what answers, and `app` its routes."""
