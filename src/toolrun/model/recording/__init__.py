"""`--record` and `--replay`: a run's replies, each with what the user had put into its request."""
