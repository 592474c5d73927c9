"""Write a policy in forms that load without Playloop."""
