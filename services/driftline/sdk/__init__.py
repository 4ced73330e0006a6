"""What runs inside an agent application: the client, the corridor and the framework hooks."""
