"""Jobs made of many runs of the one loop: batches, tool tests, compaction and the doctor's probes."""
