"""One file a family: its statistic, its tables of log likelihoods, its distribution and its worked step."""
