"""Each family turns statistics into tables of log likelihoods."""
