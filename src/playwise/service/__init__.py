"""The HTTP service: routes, access, refits and the dashboard."""
