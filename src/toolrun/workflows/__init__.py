"""Jobs made of many runs of the one loop: batches, tool tests and the doctor's probes."""
