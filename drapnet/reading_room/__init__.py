"""What readers say about cases, who may see and do what, the worklist and the dashboard."""
