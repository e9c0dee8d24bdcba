"""Support for the tasks and flows: the workspace's Prefect server, the stage executor and run summaries."""
